-- Every event of a user about a movie that was ever accepted, superseded ones included.
-- The files are bucketed and sorted as they are written. So grouping by user needs no shuffle, and while a bucket
-- is one file, no hash table either.
CREATE EXTERNAL TABLE events (
    user_id     STRING,
    movie_id    STRING,
    type        TINYINT COMMENT '0 rating, 2 watch, 4 watchlist, 6 dismiss; the odd code after each takes it back',
    steps       TINYINT COMMENT 'a rating, in steps above the minimum of the scale',
    time_ms     BIGINT,
    received_ms BIGINT,
    kind        STRING,
    show        STRING,
    load        INT     COMMENT 'the number of the load that brought it',
    source      INT     COMMENT 'the index of its file in that load, or its partition of the log',
    position    BIGINT  COMMENT 'its line in that file, or its offset in that partition',
    segment     STRING
)
USING ORC
PARTITIONED BY (segment)
CLUSTERED BY (user_id) SORTED BY (user_id, movie_id) INTO ${buckets} BUCKETS
LOCATION ${location}
