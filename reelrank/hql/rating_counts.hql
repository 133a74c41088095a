-- Votes per movie and star value, including movies that are not in the catalogue yet.
-- Every bucket has votes for most movies, so the fewer tasks count them, the less there is to shuffle.
CREATE TABLE rating_counts USING ORC LOCATION ${location} AS
SELECT
    movie_id,
    steps,
    (${minimum_micro} + ${step_micro} * steps) / 1e6 AS rating,
    count(*) AS votes
FROM (SELECT /*+ COALESCE(${cores}) */ movie_id, steps FROM latest_votes) counted
GROUP BY movie_id, steps
