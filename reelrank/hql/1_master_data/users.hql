-- Each user that a file describes, for cohorts. The latest statement wins, column by column.
CREATE VIEW users AS
SELECT
    user_id,
    max_by(age, said) FILTER (WHERE age IS NOT NULL) AS age,
    max_by(gender, said) FILTER (WHERE gender IS NOT NULL) AS gender,
    max_by(occupation, said) FILTER (WHERE occupation IS NOT NULL) AS occupation,
    max_by(zip_code, said) FILTER (WHERE zip_code IS NOT NULL) AS zip_code,
    max_by(country, said) FILTER (WHERE country IS NOT NULL) AS country,
    max_by(other, said) FILTER (WHERE other IS NOT NULL) AS other
FROM (SELECT *, struct(load, source, position) AS said FROM user_profiles) statements
GROUP BY user_id
