-- A merged movie, and the one that it ends up in. The driver follows chains of merges through `movie_edits`.
CREATE TABLE movie_aliases (
    movie_id    STRING,
    merged_into STRING
)
USING ORC
LOCATION ${location}
