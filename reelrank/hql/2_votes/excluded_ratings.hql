-- Each account's latest rating of a movie that is excluded, with its version, unless a later vote of theirs counts.
CREATE VIEW excluded_ratings AS
WITH ratings AS (
    SELECT /*+ BROADCAST(excluded) */ user_id, movie_id, max(time_ms * 256 + steps) AS mark
    FROM dated_events
    LEFT SEMI JOIN (SELECT * FROM exclusions WHERE ${has_exclusions}) excluded
        ON dated_events.user_id = excluded.user_id AND time_ms BETWEEN start_ms AND end_ms
    WHERE type = 0
    GROUP BY user_id, movie_id
),

counted AS (
    SELECT /*+ BROADCAST(accounts) */ user_id, movie_id, mark
    FROM versioned_events
    LEFT SEMI JOIN (SELECT user_id FROM exclusions WHERE ${has_exclusions}) accounts USING (user_id)
    WHERE section = 0
)

SELECT ratings.user_id, ratings.movie_id, ratings.mark
FROM ratings
LEFT ANTI JOIN counted
    ON ratings.user_id = counted.user_id AND ratings.movie_id = counted.movie_id AND counted.mark > ratings.mark
