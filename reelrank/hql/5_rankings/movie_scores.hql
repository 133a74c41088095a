-- The two scores of every movie that has votes, listed or not. Each is rounded down to a millionth.
CREATE TABLE movie_scores USING ORC LOCATION ${location} AS
WITH totals AS (
    SELECT
        movie_id,
        map_from_entries(collect_list(struct(steps, votes))) AS votes_by_steps,
        sum(votes) AS votes,
        sum(votes * (${minimum_micro} + ${step_micro} * steps)) AS total_micro
    FROM rating_counts
    GROUP BY movie_id
)

SELECT
    totals.*,
    (total_micro DIV totals.votes) / 1e6 AS average,
    -- The average after adding a fixed number of votes at the site's mean.
    ((total_micro + ${prior_votes} * mean_micro) DIV (totals.votes + ${prior_votes})) / 1e6 AS weighted
FROM totals
CROSS JOIN site_average
