-- A user's winning events, banned or not, in one row for each section. The two arrays line up.
CREATE VIEW user_history AS
WITH by_user AS (
    SELECT
        user_id,
        array(
            named_struct(
                'section', 'votes',
                'movie_ids', collect_list(movie_id) FILTER (WHERE vote IS NOT NULL),
                'marks', collect_list(vote)
            ),
            named_struct(
                'section', 'watches',
                'movie_ids', collect_list(movie_id) FILTER (WHERE watch IS NOT NULL),
                'marks', collect_list(watch)
            ),
            named_struct(
                'section', 'watchlist',
                'movie_ids', collect_list(movie_id) FILTER (WHERE watchlist IS NOT NULL),
                'marks', collect_list(watchlist)
            ),
            named_struct(
                'section', 'dismissed',
                'movie_ids', collect_list(movie_id) FILTER (WHERE dismissed IS NOT NULL),
                'marks', collect_list(dismissed)
            )
        ) AS sections
    FROM latest_marks
    GROUP BY user_id
)

SELECT user_id, one.section, one.movie_ids, one.marks
FROM (SELECT user_id, explode(sections) AS one FROM by_user) by_section
WHERE size(one.marks) > 0
