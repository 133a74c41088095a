-- Each user who has a profile, with its fields as columns, for cohorts.
CREATE VIEW users AS
WITH fields AS (
    SELECT
        *,
        if(field = 'age', try_cast(value AS INT), NULL) AS years,
        field NOT IN ('gender', 'occupation', 'zip_code', 'country') AS has_no_column
    FROM profile_fields
    WHERE text IS NOT NULL
),

in_columns AS (
    SELECT
        user_id,
        max(years) AS age,
        max(text) FILTER (WHERE field = 'gender') AS gender,
        max(text) FILTER (WHERE field = 'occupation') AS occupation,
        max(text) FILTER (WHERE field = 'zip_code') AS zip_code,
        max(text) FILTER (WHERE field = 'country') AS country,
        collect_list(struct(header, text)) FILTER (WHERE has_no_column AND years IS NULL) AS others
    FROM fields
    GROUP BY user_id
)

SELECT
    user_id,
    age,
    gender,
    occupation,
    zip_code,
    country,
    if(size(others) > 0, map_from_entries(sort_array(others)), NULL) AS other
FROM (SELECT DISTINCT user_id FROM user_profiles) described
LEFT JOIN in_columns USING (user_id)
