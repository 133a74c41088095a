-- A movie's votes on each UTC day, for the 60 days up to the batch.
CREATE VIEW movie_days AS
SELECT movie_id, day, votes, (${minimum_micro} + ${step_micro} * total_steps DIV votes) / 1e6 AS average
FROM vote_counts
WHERE day IS NOT NULL
