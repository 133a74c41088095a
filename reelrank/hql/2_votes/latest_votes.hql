-- The votes that count: one for each user and movie, without the withdrawn ones.
CREATE VIEW latest_votes AS
SELECT
    user_id,
    movie_id,
    CAST(mark % 256 AS TINYINT) AS steps,
    (${minimum_micro} + ${step_micro} * (mark % 256)) / 1e6 AS rating,
    timestamp_millis(mark DIV 256) AS rated_at
FROM winning_events
WHERE NOT is_watch AND mark % 256 <> 255
