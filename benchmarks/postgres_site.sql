-- The tables of benchmarks/postgres_site.py. A trigger keeps each movie's figures and its rows in the rankings.

CREATE TABLE movies (
    movie_id text PRIMARY KEY,
    details json NOT NULL
);

CREATE TABLE ratings (
    user_id text,
    movie_id text,
    half_stars integer NOT NULL CHECK (half_stars BETWEEN 1 AND 10),
    time_ms bigint NOT NULL,
    PRIMARY KEY (user_id, movie_id)
);

-- Narrow, and with room in each page, so that an update need not touch the index.
CREATE TABLE figures (
    movie_id text PRIMARY KEY,
    votes integer NOT NULL DEFAULT 0,
    half_stars bigint NOT NULL DEFAULT 0,
    histogram integer[] NOT NULL DEFAULT array_fill(0, ARRAY[10]),
    average float8 GENERATED ALWAYS AS (half_stars::float8 / 2 / nullif(votes, 0)) STORED,
    weighted float8 GENERATED ALWAYS AS (
        (half_stars::float8 / 2 + {prior_votes} * {site_average}) / nullif(votes + {prior_votes}, 0)
    ) STORED
) WITH (fillfactor = 50);

-- A row for each genre of a movie, and one for ALL. It holds all that a page shows, so a page needs no join.
CREATE TABLE rankings (
    genre text NOT NULL,
    movie_id text NOT NULL,
    title text,
    year integer,
    poster_url text,
    votes integer NOT NULL DEFAULT 0,
    average float8,
    weighted float8
);
CREATE INDEX ON rankings (movie_id);
CREATE INDEX ON rankings (genre, weighted, movie_id) WHERE votes > 0;
CREATE INDEX ON rankings (genre, average, movie_id) WHERE votes > 0;

CREATE TYPE change AS (movie_id text, half_stars integer, votes integer);

-- Once for a statement, so that a list writes each movie once. Its one plan must suit a vote as well as a list.
CREATE FUNCTION count_votes() RETURNS trigger LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_hashjoin = off SET enable_mergejoin = off AS $$
DECLARE
    changes change[] := ARRAY(SELECT (movie_id, half_stars, 1)::change FROM new_rows);
BEGIN
    IF cardinality(changes) = 0 THEN
        RETURN NULL;
    ELSIF TG_OP = 'UPDATE' THEN
        changes := changes || ARRAY(SELECT (movie_id, half_stars, -1)::change FROM old_rows);
    END IF;
    WITH by_movie AS (
        SELECT movie_id, sum(votes) AS votes, sum(votes * half_stars) AS half_stars,
               array_agg(votes * half_stars) AS signed
        FROM unnest(changes) GROUP BY movie_id
    ), counted AS (
        UPDATE figures SET
            votes = figures.votes + by_movie.votes,
            half_stars = figures.half_stars + by_movie.half_stars,
            histogram = ARRAY(
                SELECT histogram[bar] + cardinality(array_positions(signed, bar))
                                      - cardinality(array_positions(signed, -bar))
                FROM generate_series(1, 10) AS bar
            )
        FROM by_movie WHERE figures.movie_id = by_movie.movie_id
        RETURNING figures.*
    )
    UPDATE rankings SET votes = counted.votes, average = counted.average, weighted = counted.weighted
    FROM counted WHERE rankings.movie_id = counted.movie_id;
    RETURN NULL;
END $$;

CREATE TRIGGER count_new AFTER INSERT ON ratings REFERENCING NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION count_votes();
CREATE TRIGGER count_changed AFTER UPDATE ON ratings REFERENCING NEW TABLE AS new_rows OLD TABLE AS old_rows
FOR EACH STATEMENT EXECUTE FUNCTION count_votes();
