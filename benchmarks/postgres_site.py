"""What a team would build in our place: Flask on PostgreSQL, on the same server as `reelrank serve`.

It has three of the API's routes, and reads the same settings. Its tables are in postgres_site.sql.
"""

import hmac
import time
from typing import Annotated, Literal

import msgspec
from flask import Flask, Response, request
from msgspec import Meta
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool
from werkzeug.exceptions import HTTPException, NotFound, Unauthorized

from reelrank.app import load_settings
from reelrank.webapp.server import listen
from reelrank.webapp.workers import Workers

_CONNECTIONS = 8  # one for each of a worker's threads
_STARS = [str(half_stars / 2) for half_stars in range(1, 11)]

_MOVIE = "SELECT details::text, votes, average, histogram FROM movies JOIN figures USING (movie_id) WHERE movie_id = %s"
# The limit is written in, or PostgreSQL would plan the prepared statement anew each time.
_RANKING = """
SELECT movie_id, title, year, votes AS count, average, {by} AS score, poster_url FROM rankings
WHERE genre = %s AND votes > 0 ORDER BY {by} {way}, movie_id {way} LIMIT {limit}
"""
_LATEST_WINS = """
ON CONFLICT (user_id, movie_id) DO UPDATE SET half_stars = excluded.half_stars, time_ms = excluded.time_ms
WHERE excluded.time_ms >= ratings.time_ms
"""
_VOTE = f"INSERT INTO ratings VALUES (%s, %s, %s, %s) {_LATEST_WINS}"
# Lists cannot deadlock: each locks its ratings in order, and then waits its turn for the triggers, which run last.
_VOTES = f"""
WITH stored AS (
    INSERT INTO ratings
    SELECT DISTINCT ON (user_id, movie_id) user_id, movie_id, half_stars, time_ms
    FROM unnest(%b::text[], %b::text[], %b::integer[], %b::bigint[])
        WITH ORDINALITY AS given (user_id, movie_id, half_stars, time_ms, place)
    ORDER BY user_id, movie_id, time_ms DESC, place DESC
    {_LATEST_WINS} RETURNING 1
)
SELECT count(*), pg_advisory_xact_lock(0) FROM stored
"""

Text = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]{1,200}\Z")]


class Vote(msgspec.Struct, forbid_unknown_fields=True):
    user_id: Text | int
    movie_id: Text | int
    rating: Annotated[float, Meta(ge=0.5, le=5, multiple_of=0.5)]
    timestamp: Annotated[float, Meta(ge=0)] | None = None

    def row(self, now: float) -> tuple[str, str, int, int]:
        seconds = now if self.timestamp is None else min(self.timestamp, now)
        return str(self.user_id), str(self.movie_id), round(2 * self.rating), round(1000 * seconds)


class Ranking(msgspec.Struct, forbid_unknown_fields=True):
    genre: Text = "ALL"
    order: Literal["best", "worst"] = "best"
    by: Literal["weighted", "average"] = "weighted"
    limit: Annotated[int, Meta(ge=1, le=1000)] = 20


def create_app(url: str, key: str) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 4 << 20
    pool = ConnectionPool(url, min_size=_CONNECTIONS, kwargs={"autocommit": True, "prepare_threshold": 0}, open=True)
    votes_in = msgspec.json.Decoder(Vote | Annotated[list[Vote], Meta(min_length=1, max_length=10_000)]).decode

    @app.get("/api/movies/<movie_id>")
    def get_movie(movie_id: str) -> Response:
        with pool.connection() as connection:
            row = connection.execute(_MOVIE, [movie_id]).fetchone()
        if row is None:
            raise NotFound("There is no such movie.")
        details, count, average, histogram = row
        figures = {"count": count, "average": average, "histogram": dict(zip(_STARS, histogram, strict=True))}
        return _json(msgspec.json.decode(details) | figures)

    @app.get("/api/rankings")
    def get_ranking() -> Response:
        asked = msgspec.convert(request.args.to_dict(), Ranking, strict=False)
        query = _RANKING.format(by=asked.by, way="DESC" if asked.order == "best" else "ASC", limit=asked.limit)
        with pool.connection() as connection:
            rows = connection.cursor(row_factory=dict_row).execute(query, [asked.genre]).fetchall()
        for rank, row in enumerate(rows, 1):
            row["rank"] = rank
        return _json({"results": rows})

    @app.post("/api/ratings")
    def post_ratings() -> Response:
        if not hmac.compare_digest(request.headers.get("Authorization", "").encode(), f"Bearer {key}".encode()):
            raise Unauthorized("The key is missing or wrong.")
        given, now = votes_in(request.get_data()), time.time()
        rows = [vote.row(now) for vote in (given if isinstance(given, list) else [given])]
        with pool.connection() as connection:
            if len(rows) == 1:
                connection.execute(_VOTE, rows[0])
            else:
                connection.execute(_VOTES, list(map(list, zip(*rows, strict=True))))
        return _json({"accepted": len(rows)})

    app.register_error_handler(msgspec.DecodeError, lambda error: _json({"message": str(error)}, 400))
    app.register_error_handler(HTTPException, lambda error: _json({"message": error.description}, error.code))
    return app


def _json(answer: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(answer), status, content_type="application/json")


if __name__ == "__main__":
    settings = load_settings()
    secrets = settings.db.get_secret_value(), settings.api_key.get_secret_value()
    Workers(listen(settings), settings.workers, settings.keep_alive_seconds, lambda: create_app(*secrets)).run()
