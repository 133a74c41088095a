-- Per user and movie, the winning vote (a rating or a withdrawal) and the latest watch.
-- A mark is time * 256 + a code, so the greatest is the latest, then a withdrawal, then the higher rating.
CREATE VIEW winning_events AS
SELECT
    user_id,
    movie_id,
    type = 2 AS is_watch,
    max(time_ms * 256 + CASE type WHEN 0 THEN steps WHEN 1 THEN 255 ELSE 0 END) AS mark
FROM events
GROUP BY user_id, movie_id, type = 2
