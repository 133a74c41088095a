-- Each ingested file, copied from the manifest. Rows from the log come from no file.
CREATE TABLE load_files (
    load      INT,
    source    INT,
    load_id   STRING,
    file      STRING,
    origin    STRING COMMENT 'lookups, if it is what enrichment found',
    loaded_ms BIGINT
)
USING ORC
LOCATION ${location}
