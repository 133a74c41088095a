-- Which event wins: for each user and movie, the greatest mark of each section, or NULL where there is none.
CREATE VIEW latest_marks AS
SELECT
    user_id,
    movie_id,
    max(mark) FILTER (WHERE section = 0) AS vote,
    max(mark) FILTER (WHERE section = 1) AS watch,
    max(mark) FILTER (WHERE section = 2) AS watchlist,
    max(mark) FILTER (WHERE section = 3) AS dismissed
FROM versioned_events
GROUP BY user_id, movie_id
