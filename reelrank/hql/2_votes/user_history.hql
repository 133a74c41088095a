-- A user's winning events, banned or not, in one row for each section. The two arrays line up.
CREATE VIEW user_history AS
WITH by_user AS (
    SELECT
        user_id,
        collect_list(movie_id) FILTER (WHERE vote IS NOT NULL) AS vote_ids,
        collect_list(vote) AS vote_marks,
        collect_list(movie_id) FILTER (WHERE watch IS NOT NULL) AS watch_ids,
        collect_list(watch) AS watch_marks,
        collect_list(movie_id) FILTER (WHERE watchlist IS NOT NULL) AS watchlist_ids,
        collect_list(watchlist) AS watchlist_marks,
        collect_list(movie_id) FILTER (WHERE dismissed IS NOT NULL) AS dismissed_ids,
        collect_list(dismissed) AS dismissed_marks
    FROM latest_marks
    GROUP BY user_id
)

SELECT user_id, section, movie_ids, marks
FROM by_user
UNPIVOT ((movie_ids, marks) FOR section IN (
    (vote_ids, vote_marks) AS votes,
    (watch_ids, watch_marks) AS watches,
    (watchlist_ids, watchlist_marks) AS watchlist,
    (dismissed_ids, dismissed_marks) AS dismissed
))
WHERE size(marks) > 0
