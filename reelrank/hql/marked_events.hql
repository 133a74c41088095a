-- The events that are not excluded. `mark` is an event's version, as domain/votes.py has it: the greatest is the
-- latest, then a withdrawal, then the higher rating.
-- A broadcast keeps the buckets, and without exclusions the optimiser drops the join.
CREATE VIEW marked_events AS
SELECT /*+ BROADCAST(excluded) */
    user_id,
    movie_id,
    type = 2 AS is_watch,
    time_ms * 256 + CASE type WHEN 0 THEN steps WHEN 1 THEN 255 ELSE 0 END AS mark,
    load,
    kind,
    show
FROM events
LEFT ANTI JOIN (SELECT * FROM exclusions WHERE ${has_exclusions}) excluded
    ON events.user_id = excluded.user_id AND time_ms BETWEEN start_ms AND end_ms
