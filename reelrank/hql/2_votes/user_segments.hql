-- The segment that a user is in, for each field that votes are counted by.
-- Their band of age comes from `age` or `birth_year`, whichever was set later, and on a tie from the year.
CREATE VIEW user_segments AS
WITH ages AS (
    SELECT
        *,
        CASE WHEN text RLIKE '^[0-9]{1,4}$$' THEN
            if(field = 'age', CAST(text AS INT), ${segment_year} - CAST(text AS INT))
        END AS years
    FROM profile_fields
    WHERE field IN ('age', 'birth_year') AND ${has_age_segments}
),

bands AS (
    SELECT
        user_id,
        2 * stamp + if(field = 'age', 0, 1) AS stamp,
        CASE
            WHEN years BETWEEN 0 AND 17 THEN 'under 18'
            WHEN years BETWEEN 18 AND 24 THEN '18-24'
            WHEN years BETWEEN 25 AND 34 THEN '25-34'
            WHEN years BETWEEN 35 AND 44 THEN '35-44'
            WHEN years BETWEEN 45 AND 54 THEN '45-54'
            WHEN years BETWEEN 55 AND 64 THEN '55-64'
            WHEN years BETWEEN 65 AND 130 THEN '65 and over'
            WHEN field = 'age' AND text IN ('under 18', '18-24', '25-34', '35-44', '45-54', '55-64', '65 and over')
                THEN text
        END AS band
    FROM ages
)

SELECT user_id, 'age' AS field, max_by(band, stamp) AS segment
FROM bands
WHERE band IS NOT NULL
GROUP BY user_id
UNION ALL
SELECT user_id, field, text AS segment
FROM profile_fields
WHERE field <> 'age' AND array_contains(split(${segment_fields}, ','), field) AND text IS NOT NULL
