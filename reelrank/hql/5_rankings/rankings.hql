-- Every rated movie's places in each of its genres, and in ALL. Equal scores share a place.
-- A series, or anything else of another type, has none.
-- Each row becomes two keys `genre:::avg:::imdbid` in the store: one by its average, and one by its weighted score.
CREATE TABLE rankings USING ORC LOCATION ${location} AS
SELECT
    genre,
    movie_id,
    title,
    year,
    votes,
    average,
    weighted,
    rank() OVER (PARTITION BY genre ORDER BY average DESC) AS place_by_average,
    rank() OVER (PARTITION BY genre ORDER BY weighted DESC) AS place_by_weighted
FROM movie_averages
LATERAL VIEW explode(array_union(array('ALL'), genres)) AS genre
WHERE type = 'movie'
