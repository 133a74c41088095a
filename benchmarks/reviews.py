"""`reviews import` beside the database's own bulk load, then the review routes on what it imported.

python -m benchmarks.reviews [--scale 1] [--postgres] [--seconds 2]

At a scale of 1 it needs 10 GB in TMPDIR. With --postgres it starts a server of its own, with default settings.
"""

import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import click
import psutil
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.schema import CreateIndex

from benchmarks.client import Call, Client
from benchmarks.http_load import LIVEZ, put_under_load
from benchmarks.measuring import compare_rates
from benchmarks.review_files import PRODUCTS, REVIEWS, write_files
from reelrank.app import load_settings, open_runtime
from reelrank.features.reviews.importing.subjects import SUBJECTS
from reelrank.features.reviews.queries import review_metadata
from reelrank.settings import Settings, environment_for
from reelrank.system.network import free_port
from tests.support.postgres import Postgres, find_programs, running_postgres

_KEY = "benchmark"
_ORIGIN = "https://shop.example"
_FILE_COLUMNS = {
    "reviews": "product_id KEY, rating smallint, time_ms bigint, summary text, body text, recommend boolean, "
    "reported boolean, reviewer_name text, reviewer_email text, response text, helpfulness bigint",
    "review_photos": "review_id bigint, url text",
    "characteristics": "product_id KEY, name text",
    "characteristic_values": "characteristic_id bigint, review_id bigint, value smallint",
}
# The files do not have these columns, so the baseline's indexes on them take the nearest thing.
_STAND_INS = {"relevance": "(time_ms + helpfulness)", "kept_hidden IS NOT NULL": "reported", "kept_hidden": "reported"}
_STAND_INS |= {"claimed_user_id": "response", "cleared_ms": "response"}
_STAND_INS |= {"user_id IS NOT NULL": "reviewer_email IS NULL", "user_id": "reviewer_email"}


def own_load_script(files: Path, is_postgres: bool) -> str:
    """For psql or sqlite3: the same keys and indexes, the indexes last. It checks nothing and keeps no totals."""
    key, text = ("bigint", 'text COLLATE "C"') if is_postgres else ("integer", "text")
    lines = ["SET maintenance_work_mem = '128MB';" if is_postgres else "PRAGMA cache_size = -131072;"]
    for subject in SUBJECTS:
        table, path = subject.table.name, files / subject.file_name
        lines.append(f"CREATE TABLE {table} (id {key} PRIMARY KEY, {_FILE_COLUMNS[table].replace('KEY', text)});")
        lines.append(
            rf"\copy {table} FROM '{path}' CSV HEADER" if is_postgres else f".import --csv --skip 1 '{path}' {table}"
        )
        for index in subject.table.indexes:
            statement = str(CreateIndex(index).compile(dialect=(postgresql if is_postgres else sqlite).dialect()))
            for column, stand_in in _STAND_INS.items():
                statement = statement.replace(column, stand_in)
            lines.append(f"{statement};")
    return "\n".join([*lines, "ANALYZE;" if is_postgres else ""])


def cpu_seconds(server: Postgres | None) -> float:
    """Of the commands that have ended, and of the server's processes that served them."""
    time.sleep(1)  # for the server to notice
    parents = [psutil.Process(), *([psutil.Process(server.pid())] if server else [])]
    return sum(times.children_user + times.children_system for times in map(psutil.Process.cpu_times, parents))


def timed(server: Postgres | None, command: Sequence[object], **options: object) -> dict[str, float]:
    os.sync()
    cpu_before, started = cpu_seconds(server), time.monotonic()
    subprocess.run([str(part) for part in command], check=True, text=True, **options)
    return {"elapsed": time.monotonic() - started, "CPU": cpu_seconds(server) - cpu_before}


def load_test(settings: Settings, scale: float, seconds: int) -> None:
    products = [random.randint(2, round(PRODUCTS * scale)) for _ in range(20_000)]
    review_ids = [random.randint(1, round(REVIEWS * scale * 0.99)) for _ in range(20_000)]
    sorts, database = ["relevant", "newest", "helpful"], open_runtime(settings).database

    def new_review(product: int) -> Call:
        traits = {str(trait.id): 4 for trait in review_metadata(database, str(product)).characteristics.values()}
        texts = {"summary": "Good", "body": "Fits well. " * 10, "name": "ann", "email": "ann@example.com"}
        body = {"product_id": product, "rating": 4, "recommend": True, "photos": ["https://example.com/1.jpg"]}
        return Call("/reviews", "POST", body | texts | {"characteristics": traits})

    lists = [Call(f"/reviews?product_id={product}&sort={random.choice(sorts)}") for product in products]
    routes = {
        "list": lists,
        "list, largest product": [Call(f"/reviews?product_id=1&sort={sort}") for sort in sorts],
        "metadata": [Call(f"/reviews/meta?product_id={product}") for product in products],
        "metadata, largest product": [Call("/reviews/meta?product_id=1")],
        "add": [new_review(product) for product in products[:1000]],
        "helpful": [Call(f"/reviews/{review_id}/helpful", "PUT") for review_id in review_ids],
        "report": [Call(f"/reviews/{review_id}/report", "PUT") for review_id in review_ids],
    }
    with open_runtime(settings).supervisor() as children:
        children.start("serve")
        client = Client(settings)

        def compare(name: str, calls: list[Call], headers: dict[str, str]) -> None:
            compare_rates(
                f"{name} against /livez",
                lambda: put_under_load(client.address, random.sample(calls, len(calls)), seconds, headers),
                lambda: put_under_load(client.address, [LIVEZ], seconds),
                range(3),
            )

        compare("list, across origins", lists, {"Origin": _ORIGIN})
        for name, calls in routes.items():
            compare(name, calls, client.key_header)


@click.command()
@click.option("--scale", default=1.0, help="1 is 5.8 million reviews.")
@click.option("--postgres", is_flag=True, help="On PostgreSQL, not SQLite.")
@click.option("--seconds", default=2, help="Of a round of requests. 0 leaves the load test out.")
def main(scale: float, postgres: bool, seconds: int) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (files := folder / "files").mkdir()
        write_files(files, scale)
        server = stack.enter_context(running_postgres()) if postgres else None
        database = server.new_database() if server else "embedded"
        web = {"host": "127.0.0.1", "port": free_port(), "api_key": _KEY, "review_origins": [_ORIGIN]}
        settings = load_settings(home=folder / "home", db=database, **web)
        if server:
            loader = [find_programs() / "psql", "-qX", "-v", "ON_ERROR_STOP=1", server.new_database("own")]
        else:
            (folder / "own").mkdir()
            loader = ["sqlite3", "-bail", folder / "own" / "own.sqlite"]
        own = timed(server, loader, input=own_load_script(files, postgres))
        server.execute("DROP DATABASE own WITH (FORCE)") if server else shutil.rmtree(folder / "own")
        command = [sys.executable, "-m", "reelrank", "reviews", "import", files]
        ours = timed(server, command, env=environment_for(settings))
        for name, taken in ours.items():
            click.echo(f"import, {name}: {taken:.1f} s; own bulk load {own[name]:.1f} s; ratio {taken / own[name]:.2f}")
        click.echo(f"peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024:,.0f} MB")
        if seconds:
            load_test(settings, scale, seconds)


if __name__ == "__main__":
    main()
