-- What the catalogue files say of each field of each movie, as JSON, and the load that last changed it.
-- A load that only repeats the one before it changes nothing, so it does not undo an editor's correction.
CREATE TABLE catalogue_fields USING ORC LOCATION ${location} AS
WITH statements AS (
    SELECT
        movie_id,
        imdb_id,
        tmdb_id,
        load,
        struct(load, source, position) AS said,  -- the greatest is the latest
        struct(
            title, other_titles, year, genres, imdb_id, tmdb_id, overview, runtime,
            release_date, poster_url, directors, `cast`, tags,
            type, original_title, titles, parse_json(attributes) AS attributes
        ) AS stated
    FROM catalogue
),

-- A row without a movie id is about the movies that have its IMDb id,
imdb_ids AS (
    SELECT movie_id, max_by(imdb_id, said) AS imdb_id
    FROM statements
    WHERE ${has_linked_rows} AND movie_id IS NOT NULL AND imdb_id IS NOT NULL
    GROUP BY movie_id
),

by_either_id AS (
    SELECT movie_id, load, said, stated FROM statements WHERE movie_id IS NOT NULL
    UNION ALL
    SELECT imdb_ids.movie_id, load, said, stated
    FROM statements
    INNER JOIN imdb_ids USING (imdb_id)
    WHERE statements.movie_id IS NULL
),

-- or, if it has none, its TMDB id.
tmdb_ids AS (
    SELECT movie_id, max_by(stated.tmdb_id, said) AS tmdb_id
    FROM by_either_id
    WHERE ${has_linked_rows} AND stated.tmdb_id IS NOT NULL
    GROUP BY movie_id
),

by_movie AS (
    SELECT * FROM by_either_id
    UNION ALL
    SELECT tmdb_ids.movie_id, load, said, stated
    FROM statements
    INNER JOIN tmdb_ids USING (tmdb_id)
    WHERE statements.movie_id IS NULL AND imdb_id IS NULL
),

-- Each load's last word on each field that it states. Each title and attribute is a field, such as titles.de.
by_load AS (
    SELECT
        movie_id,
        concat_ws('.', whole.key, entry.key) AS field,
        load,
        max_by(to_json(coalesce(entry.value, whole.value)), said) AS value
    FROM (SELECT /*+ REPARTITION(movie_id) */ * FROM by_movie) together,
        LATERAL variant_explode(to_variant_object(stated)) whole,
        LATERAL variant_explode_outer(if(whole.key IN ('titles', 'attributes'), whole.value, NULL)) entry
    WHERE NOT is_variant_null(whole.value)
    GROUP BY movie_id, whole.key, entry.key, load
),

compared AS (
    SELECT *, lag(value) OVER (PARTITION BY movie_id, field ORDER BY load) AS before
    FROM by_load
)

SELECT movie_id, field, max_by(value, load) AS value, max(load) AS load
FROM compared
WHERE value IS DISTINCT FROM before
GROUP BY movie_id, field
