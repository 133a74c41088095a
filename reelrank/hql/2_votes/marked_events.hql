-- The votes and watches of users who are not banned, winning or not, for exports that tell watches apart by kind.
CREATE VIEW marked_events AS
SELECT /*+ BROADCAST(banned_users) */ user_id, movie_id, section = 1 AS is_watch, mark, load, kind, show
FROM versioned_events
LEFT ANTI JOIN (SELECT user_id FROM latest_bans WHERE banned) banned_users USING (user_id)
WHERE section <= 1
