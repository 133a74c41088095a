-- One row: the mean of the listed movies' votes, towards which the weighted score pulls.
-- With no votes, it is the middle of the scale.
CREATE TABLE site_average USING ORC LOCATION ${location} AS
SELECT
    coalesce(sum(votes), 0) AS votes,
    coalesce(sum(votes * (${minimum_micro} + ${step_micro} * steps)) DIV sum(votes), ${middle_micro}) AS mean_micro
FROM rating_counts
LEFT SEMI JOIN movies USING (movie_id)
