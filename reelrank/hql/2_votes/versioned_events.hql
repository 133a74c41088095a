-- The events that are not excluded, each with its version.
--
-- The version, `mark`, is the time in milliseconds and then one byte: 255 for a removal, or else the rating's steps.
-- So the greatest mark is the latest event, on a tie a removal, and then the higher rating.
CREATE VIEW versioned_events AS
SELECT /*+ BROADCAST(excluded) */
    user_id,
    movie_id,
    CAST(type DIV 2 AS TINYINT) AS section,  -- 0 votes, 1 watches, 2 watchlist, 3 dismissed
    time_ms * 256 + if(type % 2 = 1, 255, coalesce(steps, 0)) AS mark,
    load,
    kind,
    show
FROM dated_events
LEFT ANTI JOIN (SELECT * FROM exclusions WHERE ${has_exclusions}) excluded
    ON dated_events.user_id = excluded.user_id AND time_ms BETWEEN start_ms AND end_ms
