-- The winning events, packed into one row for a user's votes and one for their watches.
CREATE VIEW user_history AS
SELECT
    user_id,
    if(is_watch, 'watches', 'votes') AS section,
    collect_list(movie_id) AS movie_ids,
    collect_list(mark) AS marks
FROM winning_events
GROUP BY user_id, is_watch
