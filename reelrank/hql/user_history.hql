-- A user's winning events, banned or not, packed into one row for each section.
CREATE VIEW user_history AS
SELECT
    user_id,
    array('votes', 'watches', 'watchlist', 'dismissed')[section] AS section,
    collect_list(movie_id) AS movie_ids,
    collect_list(mark) AS marks
FROM (SELECT user_id, section, movie_id, max(mark) AS mark FROM versioned_events GROUP BY ALL) winners
GROUP BY user_id, winners.section
