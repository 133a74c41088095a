-- How many users gave a movie each tag. Letter case does not matter, and the commonest spelling is kept.
CREATE TABLE tag_counts USING ORC LOCATION ${location} AS
WITH latest AS (
    SELECT coalesce(merged_into, user_tags.movie_id) AS movie_id, max(struct(time_ms, removed, tag)) AS winner
    FROM user_tags
    LEFT JOIN (SELECT * FROM movie_aliases WHERE ${has_aliases}) aliases USING (movie_id)
    WHERE ${has_tags}
    GROUP BY 1, user_id, lower(tag)
)

SELECT movie_id, mode(winner.tag, TRUE) AS tag, count(*) AS users
FROM latest
WHERE NOT winner.removed
GROUP BY movie_id, lower(winner.tag)
