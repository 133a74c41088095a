-- What each file of users said about each of them. NULL means that the file did not say.
CREATE EXTERNAL TABLE user_profiles (
    user_id    STRING,
    age        INT,
    gender     STRING,
    occupation STRING,
    zip_code   STRING,
    country    STRING,
    other      MAP<STRING, STRING> COMMENT 'the other columns of the file, by their headers',
    time_ms    BIGINT COMMENT 'when it was loaded',
    load       INT,
    source     INT,
    position   BIGINT,
    segment    STRING
)
USING ORC
PARTITIONED BY (segment)
LOCATION ${location}
