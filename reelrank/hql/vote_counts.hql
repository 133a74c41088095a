-- `audit` runs this. A batch makes the same rows faster, in batch/counting.py.
-- A row counts a movie's votes of one star value, or else those of one month.
-- From a certain day on, a month has a row for each day. Movies that are not in the catalogue yet are counted too.
-- Every bucket has votes for most movies, so the fewer tasks count them, the less there is to shuffle.
CREATE TABLE vote_counts USING ORC LOCATION ${location} AS
WITH dated AS (
    SELECT /*+ COALESCE(${cores}) */
        movie_id,
        steps,
        steps AS value,
        date_from_unix_date(int(unix_millis(rated_at) DIV 86400000)) AS rated_on
    FROM latest_votes
)

SELECT movie_id, steps, month, day, count(*) AS votes, sum(value) AS total_steps
FROM (
    SELECT *, trunc(rated_on, 'MONTH') AS month, if(unix_date(rated_on) >= ${first_day}, rated_on, NULL) AS day
    FROM dated
) votes
GROUP BY GROUPING SETS ((movie_id, steps), (movie_id, month, day))
