-- The events that are not excluded, each under the movie that it counts for. `mark` is an event's version, as
-- domain/votes.py has it: the greatest is the latest, then a removal, then the higher rating.
-- Broadcasts keep the buckets, and the optimiser drops a join whose table is empty.
CREATE VIEW versioned_events AS
SELECT /*+ BROADCAST(excluded, aliases) */
    events.user_id,
    coalesce(merged_into, events.movie_id) AS movie_id,
    tinyint(type DIV 2) AS section,
    time_ms * 256 + if(type % 2 = 1, 255, coalesce(steps, 0)) AS mark,
    load,
    kind,
    show
FROM (
    -- One that is dated ahead counts as of its receipt, or it would beat the user's next one.
    SELECT * EXCEPT (time_ms), if(time_ms > received_ms + 1000, received_ms, time_ms) AS time_ms FROM events
) events
LEFT ANTI JOIN (SELECT * FROM exclusions WHERE ${has_exclusions}) excluded
    ON events.user_id = excluded.user_id AND time_ms BETWEEN start_ms AND end_ms
LEFT JOIN (SELECT * FROM movie_aliases WHERE ${has_aliases}) aliases ON events.movie_id = aliases.movie_id
