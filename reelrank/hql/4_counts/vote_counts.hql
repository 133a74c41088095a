-- Every vote is counted twice: in a row of its movie and rating, and in a row of its movie and UTC month.
-- From a certain day on, a month has a row for each day. Movies that are not in the catalogue yet are counted too.
CREATE TABLE vote_counts USING ORC LOCATION ${location} AS
WITH dated AS (
    -- Small parts are counted within the processor's cache. Publishing relies on all of a movie's rows being in one.
    SELECT /*+ REPARTITION(${parts}, movie_id) */
        movie_id,
        steps AS given,
        date_from_unix_date(int(unix_millis(rated_at) DIV 86400000)) AS rated_on
    FROM latest_votes
)

SELECT movie_id, steps, month, day, count(*) AS votes, sum(given) AS total_steps
FROM dated
LATERAL VIEW stack(
    2,
    given, NULL, NULL,
    NULL, trunc(rated_on, 'MONTH'), if(unix_date(rated_on) >= ${first_day}, rated_on, NULL)
) AS steps, month, day
GROUP BY movie_id, steps, month, day
