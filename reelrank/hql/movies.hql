-- One row a movie. Of all that the catalogue files say about it, the latest wins, field by field.
-- A home without a catalogue gets a row for every item that was rated or watched, titled with its id
-- unless enrichment has found its title.
-- The kind of an item's latest event, where usage data gives one, is one of its genres too.
CREATE TABLE movies USING ORC LOCATION ${location} AS
WITH statements AS (
    SELECT *, struct(load, source, position) AS said
    FROM catalogue
),

imdb_ids AS (
    SELECT movie_id, max_by(imdb_id, said) AS imdb_id
    FROM statements
    WHERE movie_id IS NOT NULL AND imdb_id IS NOT NULL
    GROUP BY movie_id
),

statements_by_movie AS (
    SELECT movie_id, title, other_titles, year, genres, overview, runtime, said
    FROM statements
    WHERE movie_id IS NOT NULL
    UNION ALL
    SELECT imdb_ids.movie_id, title, other_titles, year, genres, overview, runtime, said
    FROM statements
    INNER JOIN imdb_ids ON statements.imdb_id = imdb_ids.imdb_id
    WHERE statements.movie_id IS NULL
),

latest AS (
    SELECT
        movie_id,
        max_by(title, said)        FILTER (WHERE title IS NOT NULL)        AS title,
        max_by(other_titles, said) FILTER (WHERE other_titles IS NOT NULL) AS other_titles,
        max_by(year, said)         FILTER (WHERE year IS NOT NULL)         AS year,
        max_by(genres, said)       FILTER (WHERE genres IS NOT NULL)       AS genres,
        max_by(overview, said)     FILTER (WHERE overview IS NOT NULL)     AS overview,
        max_by(runtime, said)      FILTER (WHERE runtime IS NOT NULL)      AS runtime
    FROM statements_by_movie
    GROUP BY movie_id
),

items AS (
    SELECT latest.movie_id, title, year, genres, other_titles, imdb_id, overview, runtime
    FROM latest
    LEFT JOIN imdb_ids ON latest.movie_id = imdb_ids.movie_id
    WHERE title IS NOT NULL
    UNION ALL
    SELECT movie_id, movie_id, NULL, NULL, NULL, NULL, NULL, NULL
    FROM (SELECT DISTINCT movie_id FROM events WHERE NOT ${has_catalogue} AND type <> 1) used
    LEFT ANTI JOIN (SELECT movie_id FROM latest WHERE title IS NOT NULL) looked_up USING (movie_id)
),

kinds AS (
    SELECT movie_id, try_element_at(from_json(${kinds}, 'MAP<STRING, STRING>'), max(struct(time_ms, kind)).kind) AS genre
    FROM events
    WHERE kind IS NOT NULL AND load <= ${last_load}  -- the audit adds streamed events, which change no genre
    GROUP BY movie_id
)

SELECT
    items.movie_id,
    title,
    year,
    array_union(coalesce(genres, array()), array_compact(array(kinds.genre))) AS genres,
    coalesce(other_titles, array()) AS other_titles,
    imdb_id,
    imdb_id IS NOT NULL AND count(*) OVER (PARTITION BY imdb_id) > 1 AS shares_imdb_id,
    overview,
    runtime
FROM items
LEFT JOIN kinds ON items.movie_id = kinds.movie_id
