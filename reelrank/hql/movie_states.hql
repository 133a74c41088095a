-- All that is known of each movie, listed or not. Of the files and the editors, the later wins, field by field:
-- see `MovieState` in domain/movies.py.
-- A home without a catalogue gets a row for every item that was rated, watched or edited, titled with its id
-- unless it has a title. The kind of an item's latest event, where usage data gives one, is one of its genres too.
CREATE TABLE movie_states USING ORC LOCATION ${location} AS
WITH items AS (
    SELECT movie_id FROM events WHERE type IN (0, 2)
    UNION
    SELECT movie_id FROM movie_edits
),

kinds AS (
    SELECT movie_id, try_element_at(from_json(${kinds}, 'MAP<STRING, STRING>'), max(struct(time_ms, kind)).kind) AS genre
    FROM events
    WHERE kind IS NOT NULL AND load <= ${last_load}  -- the audit adds streamed events, which change no genre
    GROUP BY movie_id
),

most_given AS (
    SELECT movie_id, slice(array_sort(collect_list(struct(-users AS fewer, tag, users AS count))), 1, 1000) AS tags
    FROM tag_counts
    GROUP BY movie_id
),

claims AS (
    SELECT movie_id, field, 2 * from_json(${load_times}, 'MAP<STRING, BIGINT>')[string(load)] AS stamp, value
    FROM catalogue_fields
    UNION ALL
    SELECT movie_id, field, 2 * time_ms + 1, value FROM movie_edits
    UNION ALL
    SELECT movie_id, 'title', 0, to_json(movie_id::VARIANT) FROM items WHERE NOT ${has_catalogue}
    UNION ALL
    SELECT movie_id, 'kinds', 0, to_json(array(genre)) FROM kinds WHERE genre IS NOT NULL
    UNION ALL
    SELECT movie_id, 'user_tags', 0, to_json(tags) FROM most_given
),

winners AS (
    SELECT
        movie_id,
        field,
        max(struct(stamp, value)) AS winner,
        max(value) FILTER (WHERE stamp > 0 AND stamp % 2 = 0) AS in_files
    FROM (SELECT /*+ REPARTITION(movie_id) */ * FROM claims) together
    GROUP BY movie_id, field
),

assembled AS (
    SELECT
        movie_id,
        from_json(
            '{' || array_join(collect_list('"' || field || '":' || winner.value), ',') || '}',
            'title STRING, year INT, genres ARRAY<STRING>, other_titles ARRAY<STRING>, imdb_id STRING, overview STRING,
             runtime INT, tmdb_id STRING, release_date STRING, poster_url STRING, directors ARRAY<STRING>,
             `cast` ARRAY<STRING>, tags ARRAY<STRING>, user_tags ARRAY<STRUCT<tag STRING, count INT>>,
             kinds ARRAY<STRING>, hidden BOOLEAN, merged_into STRING'
        ) AS movie,
        map_from_entries(collect_list(struct(field, winner.stamp)) FILTER (WHERE winner.stamp > 0)) AS changed,
        max(in_files) FILTER (WHERE field = 'imdb_id') AS imdb_id_in_files,
        max(in_files) FILTER (WHERE field = 'title') AS title_in_files
    FROM winners
    GROUP BY movie_id
)

SELECT
    movie_id,
    movie.title,
    movie.year,
    array_union(
        coalesce(movie.genres, array()),
        if(changed['genres'] % 2 <=> 1, array(), coalesce(movie.kinds, array()))
    ) AS genres,
    coalesce(movie.other_titles, array()) AS other_titles,
    movie.imdb_id,
    movie.imdb_id IS NOT NULL AND (
        changed['imdb_id'] % 2 = 1
        OR title_in_files IS NULL
        OR count(title_in_files) OVER (PARTITION BY imdb_id_in_files) > 1
    ) AS shares_imdb_id,
    movie.overview,
    movie.runtime,
    movie.tmdb_id,
    movie.release_date,
    movie.poster_url,
    coalesce(movie.directors, array()) AS directors,
    coalesce(movie.`cast`, array()) AS `cast`,
    coalesce(movie.tags, array()) AS tags,
    coalesce(movie.user_tags, array()) AS user_tags,
    movie.hidden <=> TRUE AS hidden,
    movie.merged_into,
    changed
FROM assembled
