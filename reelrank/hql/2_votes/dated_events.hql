-- Each event under the movie that it counts for, and at the time that it counts at.
-- One that is dated ahead counts as of its receipt, or it would beat the user's next one.
CREATE VIEW dated_events AS
SELECT /*+ BROADCAST(aliases) */
    user_id,
    if(${has_aliases}, coalesce(merged_into, events.movie_id), events.movie_id) AS movie_id,
    type,
    steps,
    if(time_ms > received_ms + 1000, received_ms, time_ms) AS time_ms,
    load,
    kind,
    show
FROM events
LEFT JOIN (SELECT * FROM movie_aliases WHERE ${has_aliases}) aliases ON events.movie_id = aliases.movie_id
