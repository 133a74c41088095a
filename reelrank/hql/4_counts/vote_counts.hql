-- Every vote is counted in a row of its movie and rating, and in a row of its movie and UTC month. From a certain day
-- on, a month has a row for each day. Movies that are not in the catalogue yet are counted too.
-- The row of its rating comes once for everybody, without a `segment_id`, and once for each segment of its user.
CREATE TABLE vote_counts USING ORC LOCATION ${location} AS
WITH members AS (
    SELECT /*+ BROADCAST(segments) */ user_id, array_append(collect_list(segment_id), NULL) AS segment_ids
    FROM user_segments
    INNER JOIN segments USING (field, segment)
    WHERE ${has_segments}
    GROUP BY user_id
),

dated AS (
    -- Small parts are counted within the processor's cache. Publishing relies on all of a movie's rows being in one.
    SELECT /*+ REPARTITION(${parts}, movie_id), SHUFFLE_HASH(members) */
        movie_id,
        steps AS given,
        date_from_unix_date(int(unix_millis(rated_at) DIV 86400000)) AS rated_on,
        segment_ids
    FROM latest_votes
    LEFT JOIN members USING (user_id)
)

SELECT movie_id, segment_id, steps, month, day, count(*) AS votes, sum(given) AS total_steps
FROM dated
LATERAL VIEW stack(
    2,
    given, NULL, NULL,
    NULL, trunc(rated_on, 'MONTH'), if(unix_date(rated_on) >= ${first_day}, rated_on, NULL)
) AS steps, month, day
LATERAL VIEW OUTER explode(if(${has_segments} AND steps IS NOT NULL, segment_ids, NULL)) AS segment_id
GROUP BY movie_id, segment_id, steps, month, day
