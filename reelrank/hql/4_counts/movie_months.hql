-- A movie's votes in each UTC month. A vote belongs to the month of its winning event, so a re-rating moves it.
CREATE VIEW movie_months AS
SELECT
    movie_id,
    month,
    sum(votes) AS votes,
    (${minimum_micro} + ${step_micro} * sum(total_steps) DIV sum(votes)) / 1e6 AS average
FROM vote_counts
WHERE month IS NOT NULL
GROUP BY movie_id, month
