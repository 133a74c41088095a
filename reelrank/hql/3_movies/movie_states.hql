-- All that is known of each movie, listed or not. Of the files and the editors, the later wins, field by field.
CREATE TABLE movie_states USING ORC LOCATION ${location} AS
WITH load_times AS (
    -- What enrichment finds never beats an editor.
    SELECT load, if(origin = 'lookups', 1, loaded_ms) AS time_ms
    FROM load_files
    WHERE source = 0
),

-- Without a catalogue, whatever was rated, watched or edited is a movie, and its id is its title until it gets one.
items AS (
    SELECT movie_id FROM events WHERE type IN (0, 2) AND NOT ${has_catalogue}
    UNION
    SELECT movie_id FROM movie_edits WHERE NOT ${has_catalogue}
),

-- The kind of an item's latest event, where usage data gives one, stands for a genre.
kinds AS (
    SELECT movie_id, try_element_at(from_json(${kinds}, 'MAP<STRING, STRING>'), max(struct(time_ms, kind)).kind) AS genre
    FROM events
    WHERE kind IS NOT NULL AND load <= ${last_load}  -- the audit adds streamed events, which change no genre
    GROUP BY movie_id
),

most_given_tags AS (
    SELECT movie_id, slice(array_sort(collect_list(struct(-users AS fewer, tag, users AS count))), 1, 1000) AS tags
    FROM tag_counts
    WHERE ${has_tags}
    GROUP BY movie_id
),

-- Every value, as JSON, with its stamp: twice its time, and one more for an edit, which therefore wins a tie.
claims AS (
    SELECT movie_id, field, value, 2 * time_ms AS stamp FROM catalogue_fields INNER JOIN load_times USING (load)
    UNION ALL
    SELECT movie_id, field, value, 2 * time_ms + 1 FROM movie_edits
    UNION ALL
    SELECT movie_id, 'title', to_json(movie_id::VARIANT), 0 FROM items
    UNION ALL
    SELECT movie_id, 'kinds', to_json(array(genre)), 0 FROM kinds WHERE genre IS NOT NULL
    UNION ALL
    SELECT movie_id, 'user_tags', to_json(tags), 0 FROM most_given_tags
),

-- The greatest stamp wins, and then the greatest value.
winners AS (
    SELECT
        movie_id,
        field,
        max(struct(stamp, value)) AS winner,
        max(value) FILTER (WHERE stamp > 0 AND stamp % 2 = 0) AS in_files
    FROM (SELECT /*+ REPARTITION(movie_id) */ * FROM claims) together
    GROUP BY movie_id, field
),

by_movie AS (
    SELECT
        movie_id,
        map_from_entries(collect_list(struct(field, parse_json(winner.value)))) AS fields,
        map_from_entries(collect_list(struct(field, winner.stamp)) FILTER (WHERE winner.stamp > 0)) AS changed,
        map_from_entries(
            collect_list(struct(substring_index(field, '.', -1), parse_json(winner.value)::STRING))
            FILTER (WHERE field LIKE 'titles.%' AND winner.value != 'null')
        ) AS titles,
        map_from_entries(
            collect_list(struct(substring_index(field, '.', -1), parse_json(winner.value)))
            FILTER (WHERE field LIKE 'attributes.%' AND winner.value != 'null')
        ) AS attributes,
        max(in_files) FILTER (WHERE field = 'imdb_id') AS imdb_id_in_files,
        max(in_files) FILTER (WHERE field = 'title') AS title_in_files
    FROM winners
    GROUP BY movie_id
)

SELECT
    movie_id,
    fields.title::STRING AS title,
    fields.year::INT AS year,
    array_union(
        coalesce(fields.genres::ARRAY<STRING>, array()),
        if(changed.genres % 2 <=> 1, array(), coalesce(fields.kinds::ARRAY<STRING>, array()))  -- an editor's stand alone
    ) AS genres,
    coalesce(fields.other_titles::ARRAY<STRING>, array()) AS other_titles,
    fields.imdb_id::STRING AS imdb_id,
    -- Only an id that the files give to one titled movie is known to be its alone.
    fields.imdb_id::STRING IS NOT NULL AND (
        changed.imdb_id % 2 = 1
        OR title_in_files IS NULL
        OR count(title_in_files) OVER (PARTITION BY imdb_id_in_files) > 1
    ) AS shares_imdb_id,
    fields.overview::STRING AS overview,
    fields.runtime::INT AS runtime,
    fields.tmdb_id::STRING AS tmdb_id,
    fields.release_date::STRING AS release_date,
    fields.poster_url::STRING AS poster_url,
    coalesce(fields.directors::ARRAY<STRING>, array()) AS directors,
    coalesce(fields.`cast`::ARRAY<STRING>, array()) AS `cast`,
    coalesce(fields.tags::ARRAY<STRING>, array()) AS tags,
    coalesce(fields.user_tags::ARRAY<STRUCT<tag STRING, count INT>>, array()) AS user_tags,
    coalesce(fields.type::STRING, 'movie') AS type,
    fields.original_title::STRING AS original_title,
    titles,
    to_json(to_variant_object(attributes)) AS attributes,  -- ORC has no column for values of several types
    coalesce(fields.hidden::BOOLEAN, FALSE) AS hidden,
    fields.merged_into::STRING AS merged_into,
    changed
FROM by_movie
