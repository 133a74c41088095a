-- Each account's latest rating of a movie that is excluded, with its version.
CREATE VIEW excluded_ratings AS
SELECT /*+ BROADCAST(excluded) */ user_id, movie_id, max(time_ms * 256 + steps) AS mark
FROM dated_events
LEFT SEMI JOIN (SELECT * FROM exclusions WHERE ${has_exclusions}) excluded
    ON dated_events.user_id = excluded.user_id AND time_ms BETWEEN start_ms AND end_ms
WHERE type = 0
GROUP BY user_id, movie_id
