-- Each user's latest ban or unban. On a tie the unban wins.
CREATE VIEW latest_bans AS
SELECT user_id, mark % 256 <> 255 AS banned, mark
FROM (
    SELECT user_id, max(time_ms * 256 + if(banned, 0, 255)) AS mark
    FROM user_bans
    WHERE ${has_bans}
    GROUP BY user_id
) latest
