-- The file behind each `load` and `source` of events, catalogue and quarantine. Rows from the log have none.
CREATE TABLE sources USING ORC LOCATION ${location} AS
SELECT load, source, load_id, file, timestamp_millis(loaded_ms) AS loaded_at
FROM inline(from_json(${sources}, 'ARRAY<STRUCT<load INT, source INT, load_id STRING, file STRING, loaded_ms BIGINT>>'))
