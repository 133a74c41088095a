-- The rows of rating_counts.hql, from `earlier_counts`, which that gave for the loads up to a certain one.
-- Only where a later load has a vote of the same user and movie does the winner have to be found again.
CREATE TABLE rating_counts USING ORC LOCATION ${location} AS
WITH votes AS (
    SELECT * FROM marked_events WHERE NOT is_watch
),

contested AS (
    SELECT /*+ SHUFFLE_HASH(later) */
        movie_id,
        max(mark) FILTER (WHERE load <= ${counted_load}) AS earlier_winner,
        max(mark) AS winner
    FROM votes
    LEFT SEMI JOIN (SELECT * FROM votes WHERE load > ${counted_load}) later USING (user_id, movie_id)
    GROUP BY user_id, movie_id
),

changes AS (
    SELECT movie_id, mark % 256 AS code, change
    FROM contested
    LATERAL VIEW stack(2, earlier_winner, -1, winner, 1) AS mark, change
),

parts AS (
    SELECT movie_id, steps, votes FROM earlier_counts
    UNION ALL
    SELECT movie_id, tinyint(code), change FROM changes WHERE code <> 255
)

SELECT
    movie_id,
    steps,
    (${minimum_micro} + ${step_micro} * steps) / 1e6 AS rating,
    sum(votes) AS votes
FROM parts
GROUP BY movie_id, steps
HAVING sum(parts.votes) > 0
