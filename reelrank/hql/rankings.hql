-- Every rated movie's place in each of its genres, and in ALL. Equal scores share a place.
-- The weighted score is the mean after adding a fixed number of votes at the site's average.
CREATE VIEW rankings AS
WITH scored AS (
    SELECT
        explode(array_union(array('ALL'), genres)) AS genre,
        movie_id,
        title,
        year,
        movie.votes,
        average,
        ((total_micro + ${prior_votes} * mean_micro) DIV (movie.votes + ${prior_votes})) / 1e6 AS weighted
    FROM movie_averages AS movie
    CROSS JOIN site_average
)

SELECT
    *,
    rank() OVER (PARTITION BY genre ORDER BY average DESC) AS place_by_average,
    rank() OVER (PARTITION BY genre ORDER BY weighted DESC) AS place_by_weighted
FROM scored
