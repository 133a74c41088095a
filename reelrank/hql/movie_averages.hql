-- Each rated movie of the catalogue. Sums are whole millionths, so no engine rounds them differently.
CREATE VIEW movie_averages AS
WITH totals AS (
    SELECT
        movie_id,
        sum(votes) AS votes,
        sum(votes * (${minimum_micro} + ${step_micro} * steps)) AS total_micro
    FROM rating_counts
    GROUP BY movie_id
)

SELECT movies.movie_id, title, year, genres, votes, total_micro, (total_micro DIV votes) / 1e6 AS average
FROM totals
INNER JOIN movies ON totals.movie_id = movies.movie_id
