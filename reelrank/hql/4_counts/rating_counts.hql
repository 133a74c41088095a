-- Votes per movie and star value.
CREATE TABLE rating_counts USING ORC LOCATION ${location} AS
SELECT movie_id, steps, (${minimum_micro} + ${step_micro} * steps) / 1e6 AS rating, votes
FROM vote_counts
WHERE steps IS NOT NULL AND segment_id IS NULL
