-- Votes per movie, segment and star value. Small segments are here too: it is the site that leaves them out.
CREATE VIEW segment_counts AS
SELECT movie_id, field, segment, steps, (${minimum_micro} + ${step_micro} * steps) / 1e6 AS rating, votes
FROM vote_counts
INNER JOIN segments USING (segment_id)
