-- Votes per movie and star value, including movies that are not in the catalogue yet.
CREATE TABLE rating_counts USING ORC LOCATION ${location} AS
SELECT
    movie_id,
    steps,
    (${minimum_micro} + ${step_micro} * steps) / 1e6 AS rating,
    count(*) AS votes
FROM latest_votes
GROUP BY movie_id, steps
