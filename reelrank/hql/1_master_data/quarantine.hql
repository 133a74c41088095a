-- Every row of a file, and every record of the log, that was rejected.
CREATE EXTERNAL TABLE quarantine (
    subject  STRING COMMENT 'what it should have been: ratings, watches, movies or links',
    reason   STRING,
    detail   STRING,
    raw      STRING,
    cells    STRING COMMENT 'a JSON object of the fields that were found in it',
    load     INT,
    source   INT,
    position BIGINT,
    segment  STRING
)
USING ORC
PARTITIONED BY (segment)
LOCATION ${location}
