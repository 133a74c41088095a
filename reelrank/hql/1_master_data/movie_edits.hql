-- Every change that an editor made to one field of a movie.
CREATE EXTERNAL TABLE movie_edits (
    movie_id STRING,
    field    STRING COMMENT 'such as year, attributes.age or titles.de',
    value    STRING COMMENT 'as JSON',
    editor   STRING,
    time_ms  BIGINT,
    load     INT,
    source   INT,
    position BIGINT,
    segment  STRING
)
USING ORC
PARTITIONED BY (segment)
LOCATION ${location}
