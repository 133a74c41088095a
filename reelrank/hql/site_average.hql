-- One row: the mean of all votes, towards which the weighted score pulls. With no votes, the middle of the scale.
CREATE VIEW site_average AS
SELECT
    coalesce(sum(votes), 0) AS votes,
    coalesce(sum(total_micro) DIV sum(votes), ${middle_micro}) AS mean_micro
FROM movie_averages
