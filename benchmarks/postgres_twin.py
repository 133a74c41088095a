"""Starts postgres_site.py on a copy of a site's movies and votes, and checks that the two agree."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, urlencode

import click
import numpy as np
import psycopg
from pydantic import SecretStr

from benchmarks.client import Client, Server
from benchmarks.site import Site
from reelrank.settings import environment_for
from reelrank.system.network import free_port
from tests.support.postgres import running_postgres

_OPTIONS = "-c shared_buffers=1GB -c max_wal_size=8GB -c random_page_cost=1.1 -c jit=off"  # commits stay durable
_FIGURES = "count", "average", "histogram"
_AT_ONCE = 1000


@contextmanager
def postgres_twin(site: Site) -> Iterator[Server]:
    ours = site.live()
    with running_postgres(_OPTIONS) as postgres, psycopg.connect(url := postgres.new_database()) as connection:
        connection.autocommit = True
        _copy_movies(site, ours.client, connection)
        _copy_votes(site, connection)
        connection.execute("VACUUM FULL ANALYZE")
        connection.execute("CHECKPOINT")
        settings = site.settings.model_copy(update={"db": SecretStr(url), "port": free_port()})
        with subprocess.Popen([sys.executable, "-m", "benchmarks.postgres_site"], env=environment_for(settings)) as web:
            try:
                twin = Server(Client(settings), settle=lambda: connection.execute("VACUUM"))
                check_agreement(site, twin)
                yield twin
            finally:
                web.terminate()


def check_agreement(site: Site, twin: Server) -> None:
    """On the scores of every first page, and on the histograms of the movies that are asked for most."""
    clients = site.live().client, twin.client
    for call in site.traffic.first_pages("/api/rankings"):
        ours, theirs = ([row["score"] for row in client.call(*call)["results"]] for client in clients)
        if len(ours) != len(theirs) or not np.allclose(ours, theirs, rtol=0, atol=0.001):
            raise click.ClickException(f"{call.path} has the scores {ours}, and on PostgreSQL {theirs}.")
    for movie in _movies(clients[0], sorted({movie_id for _, movie_id, _ in site.traffic.ratings(_AT_ONCE)})):
        theirs = twin.client.call(f"/api/movies/{quote(movie['movie_id'], safe='')}")
        if theirs | {"average": movie["average"]} != movie:  # ours is rounded
            raise click.ClickException(f"The site has {movie}, and PostgreSQL {theirs}.")


def _movies(client: Client, movie_ids: list[str]) -> Iterator[dict]:
    for start in range(0, len(movie_ids), _AT_ONCE):
        query = urlencode({"ids": ",".join(movie_ids[start : start + _AT_ONCE])})
        yield from client.call(f"/api/movies?{query}")["results"]


def _copy_movies(site: Site, client: Client, connection: psycopg.Connection) -> None:
    prior = client.call(f"/api/movies/{quote(site.traffic.movies[0], safe='')}/score")
    connection.execute(Path(__file__).with_name("postgres_site.sql").read_text().format_map(prior))
    with connection.cursor().copy("COPY movies FROM STDIN") as copy:
        for movie in _movies(client, site.traffic.movies):
            copy.write_row([movie["movie_id"], json.dumps(movie | dict.fromkeys(_FIGURES))])
    connection.execute("""
        INSERT INTO figures SELECT movie_id FROM movies;
        INSERT INTO rankings
        SELECT genre, movie_id, details->>'title', (details->>'year')::integer, details->>'poster_url'
        FROM movies, jsonb_array_elements_text((details->'genres')::jsonb || '["ALL"]') AS genre;
        ANALYZE
    """)


def _copy_votes(site: Site, connection: psycopg.Connection) -> None:
    """The trigger counts them."""
    view = site.runtime.queries.live()
    users = list(view.all_users())
    for start in range(0, len(users), 10 * _AT_ONCE):
        with connection.cursor().copy("COPY ratings FROM STDIN") as copy:
            for user_id in users[start : start + 10 * _AT_ONCE]:
                for vote in view.votes_from(view.versions(user_id, "votes")):
                    copy.write_row([user_id, vote.movie_id, round(2 * vote.rating), vote.time_ms])
