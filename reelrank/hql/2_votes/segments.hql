-- Each segment, with its number of users. Votes are counted by `segment_id`, which is quicker than by two texts.
CREATE TABLE segments USING ORC LOCATION ${location} AS
SELECT row_number() OVER (ORDER BY field, segment) AS segment_id, field, segment, count(*) AS users
FROM user_segments
GROUP BY field, segment
