-- Every ban and unban.
CREATE EXTERNAL TABLE user_bans (
    user_id  STRING,
    banned   BOOLEAN,
    time_ms  BIGINT,
    load     INT,
    source   INT,
    position BIGINT,
    segment  STRING
)
USING ORC
PARTITIONED BY (segment)
LOCATION ${location}
