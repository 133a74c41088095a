-- For each movie, how many accounts have a rating of it that is excluded. Its page says so.
CREATE VIEW excluded_ratings AS
SELECT /*+ BROADCAST(exclusions) */ movie_id, count(DISTINCT user_id) AS accounts
FROM dated_events
LEFT SEMI JOIN exclusions ON dated_events.user_id = exclusions.user_id AND time_ms BETWEEN start_ms AND end_ms
WHERE type = 0
GROUP BY movie_id
