-- What each catalogue file said about each movie. NULL means that the file did not say.
CREATE EXTERNAL TABLE catalogue (
    movie_id     STRING COMMENT 'without one, the row describes whichever movies have its IMDb id, or else its TMDB id',
    imdb_id      STRING,
    tmdb_id      STRING,
    title        STRING,
    other_titles ARRAY<STRING>,
    year         INT,
    genres       ARRAY<STRING>,
    overview     STRING,
    runtime      INT,
    looked_up    BOOLEAN COMMENT 'TRUE if enrichment found it. Such rows alone do not give a home a catalogue',
    load         INT,
    source       INT,
    position     BIGINT,
    release_date STRING,
    poster_url   STRING,
    directors    ARRAY<STRING>,
    `cast`       ARRAY<STRING>,
    tags         ARRAY<STRING>,
    type         STRING,
    original_title STRING,
    titles       MAP<STRING, STRING> COMMENT 'by language',
    attributes   STRING COMMENT 'a JSON object',
    segment      STRING
)
USING ORC
PARTITIONED BY (segment)
LOCATION ${location}
