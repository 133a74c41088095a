-- An account whose events from `start_ms` through `end_ms` an operator has set aside. A copy from the SQL database.
CREATE TABLE exclusions (
    user_id  STRING,
    start_ms BIGINT,
    end_ms   BIGINT
)
USING ORC
LOCATION ${location}
