-- Per user and movie, the winning vote (a rating or a withdrawal) and the latest watch or its deletion.
CREATE VIEW winning_events AS
SELECT user_id, movie_id, is_watch, max(mark) AS mark
FROM marked_events
GROUP BY user_id, movie_id, is_watch
