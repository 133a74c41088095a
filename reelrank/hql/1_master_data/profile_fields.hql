-- The latest value of each field of each user's profile, as JSON and as text. A field that was cleared has no text.
--
-- The greatest `stamp` wins: twice the time, plus one for an event. Of two lines of files, the later one then wins.
-- Of two events, one that clears the field does, and then the greater JSON.
CREATE VIEW profile_fields AS
WITH entries AS (
    SELECT
        *,
        changes IS NOT NULL AS is_event,
        explode(concat(
            map_entries(map(
                'age', CAST(age AS STRING),
                'gender', gender,
                'occupation', occupation,
                'zip_code', zip_code,
                'country', country
            )),
            coalesce(map_entries(coalesce(changes, other)), array())
        )) AS entry
    FROM user_profiles
),

named AS (
    -- A file's header `Birth Year` is the field `birth_year`.
    SELECT
        *,
        if(is_event, entry.key, regexp_replace(
            replace(trim(regexp_replace(lower(entry.key), '[^\\p{L}\\p{N}]+', ' ')), ' ', '_'),
            '^(birthyear|year_of_birth)$$',
            'birth_year'
        )) AS field
    FROM entries
    WHERE entry.value IS NOT NULL
),

statements AS (
    SELECT
        user_id,
        field,
        is_event,
        entry.key AS header,
        named_struct(
            'stamp', 2 * time_ms + if(is_event, 1, 0),
            'load', if(is_event, 0, load),
            'source', if(is_event, 0, source),
            'position', if(is_event, 0, position),
            'clears', is_event AND entry.value = 'null',
            'value', CASE
                WHEN is_event OR (entry.key = 'age' AND age IS NOT NULL) THEN entry.value
                WHEN field = 'birth_year' AND entry.value RLIKE '^[12][0-9]{3}$$' THEN entry.value
                ELSE concat('"', replace(replace(entry.value, '\\', '\\\\'), '"', '\\"'), '"')
            END
        ) AS said
    FROM named
),

latest AS (
    SELECT user_id, field, max(said) AS said, max_by(header, said) FILTER (WHERE NOT is_event) AS header
    FROM statements
    GROUP BY user_id, field
)

SELECT
    user_id,
    field,
    coalesce(header, field) AS header,  -- as the latest file spelled it
    said.stamp,
    said.value,
    if(said.clears, NULL, get_json_object(said.value, '$$')) AS text
FROM latest
