-- What each line of a file, and each event, said about a user. NULL means that it did not say.
CREATE EXTERNAL TABLE user_profiles (
    user_id    STRING,
    age        INT,
    gender     STRING,
    occupation STRING,
    zip_code   STRING,
    country    STRING,
    other      MAP<STRING, STRING> COMMENT 'the other columns of the file, by their headers',
    time_ms    BIGINT COMMENT 'when the file was loaded, or the event happened',
    load       INT,
    source     INT,
    position   BIGINT,
    changes    MAP<STRING, STRING> COMMENT 'the fields that an event set, as JSON. null clears one',
    segment    STRING
)
USING ORC
PARTITIONED BY (segment)
LOCATION ${location}
