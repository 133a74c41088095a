-- The winning vote (a rating or a withdrawal) and the winning watch (or its deletion) of users who are not banned.
CREATE VIEW winning_events AS
WITH allowed AS (
    SELECT /*+ BROADCAST(banned_users) */ user_id, movie_id, vote, watch
    FROM latest_marks
    LEFT ANTI JOIN (SELECT user_id FROM latest_bans WHERE banned) banned_users USING (user_id)
)

SELECT user_id, movie_id, FALSE AS is_watch, vote AS mark FROM allowed WHERE vote IS NOT NULL
UNION ALL
SELECT user_id, movie_id, TRUE AS is_watch, watch AS mark FROM allowed WHERE watch IS NOT NULL
