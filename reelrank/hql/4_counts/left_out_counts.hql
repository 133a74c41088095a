-- The votes that do not count, per movie and star value: those of banned users, and accounts' excluded ratings.
CREATE VIEW left_out_counts AS
WITH left_out AS (
    SELECT /*+ BROADCAST(banned_users) */ movie_id, 'banned' AS reason, vote AS mark
    FROM latest_marks
    LEFT SEMI JOIN (SELECT user_id FROM latest_bans WHERE banned) banned_users USING (user_id)
    WHERE vote % 256 <> 255
    UNION ALL
    SELECT movie_id, 'excluded' AS reason, mark
    FROM excluded_ratings
)

SELECT movie_id, reason, CAST(mark % 256 AS TINYINT) AS steps, count(*) AS votes
FROM left_out
GROUP BY movie_id, reason, mark % 256
