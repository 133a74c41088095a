-- Every tag that a user gave a movie, or that was taken from them.
CREATE EXTERNAL TABLE user_tags (
    user_id  STRING,
    movie_id STRING,
    tag      STRING,
    removed  BOOLEAN,
    time_ms  BIGINT,
    load     INT,
    source   INT,
    position BIGINT,
    segment  STRING
)
USING ORC
PARTITIONED BY (segment)
LOCATION ${location}
