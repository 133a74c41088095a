-- The movies that the site lists.
CREATE VIEW movies AS
SELECT * EXCEPT (hidden, merged_into, changed)
FROM movie_states
WHERE title IS NOT NULL AND NOT hidden AND merged_into IS NULL
