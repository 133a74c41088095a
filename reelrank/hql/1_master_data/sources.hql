-- The file behind each `load` and `source` of events, catalogue and quarantine.
CREATE VIEW sources AS
SELECT load, source, load_id, file, timestamp_millis(loaded_ms) AS loaded_at
FROM load_files
