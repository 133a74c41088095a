-- Each rated movie that the site lists.
CREATE TABLE movie_averages USING ORC LOCATION ${location} AS
SELECT movie_id, title, year, genres, votes, total_micro, average, weighted, type
FROM movie_scores
INNER JOIN movies USING (movie_id)
