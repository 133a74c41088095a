import csv
import hashlib
import json
import random
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

import duckdb
import pyarrow as pa
import pytest
from click.testing import CliRunner
from pyarrow import parquet

from reelrank.app import load_settings, open_runtime
from reelrank.cli.main import cli
from reelrank.data_prep.enrichment.cache import Lookup, LookupCache, Outcome
from reelrank.domain.errors import ReelrankError
from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.features.export import frames
from reelrank.features.export.jobs import export
from reelrank.features.export.layout import kind_folders, read_whole
from reelrank.features.export.writers import write_parts
from reelrank.monitoring.runs import recent_runs
from reelrank.warehouse.master.loads import open_load
from tests.support.films import random_votes
from tests.support.loading import load
from tests.support.site import winning_votes
from tests.support.web_service import web_service

RATING, WITHDRAWAL, WATCH = range(3)
EVENTS = [
    ("ann", "dune", RATING, 1, 1000, "V", None),  # replaced by a vote in another kind
    ("ann", "dune", RATING, 9, 2000, "B", "saga"),
    ("ann", "emma", RATING, 5, 3000, "B", "austen"),
    ("ann", "emma", WATCH, None, 4000, "B", "austen"),
    ("ann", "emma", WATCH, None, 5000, "B", "austen"),
    ("ann", "dune", WATCH, None, 6000, "V", None),
    ("bob", "dune", RATING, 9, 1000, "B", None),
    ("bob", "dune", WITHDRAWAL, None, 1000, None, None),
    ("=cmd()", "dune", RATING, 0, 1000, "../..", None),
    ("bob", "dune", WATCH, None, 1000, "rare", None),
    ("cy", "dune", WATCH, None, 1000, "../..", None),
]
VOTES = random_votes(random.Random(5), 300)
CHOICES = {
    "export_user_columns": "ratings,mean_rating,watches,shows,first_time,last_time,lookup_age,lookup_a.b",
    "export_item_columns": "title,year,genres,ratings",
    "export_part_bytes": 1000,
}


def export_on(spark, settings, out=None):
    @contextmanager
    def session(job):
        assert spark, "Spark was started"
        yield spark

    with open_runtime(settings) as runtime:
        runtime.spark = session
        return export(runtime, out)


@pytest.fixture(scope="module")
def first(spark, tmp_path_factory):
    """One export, for every test that only needs there to be one."""
    settings = load_settings(home=tmp_path_factory.mktemp("export") / "home", buckets=2, **CHOICES)
    runtime = open_runtime(settings)
    master = runtime.master
    load(
        master,
        [
            Movie(
                "dune", "@Dune", 1965, ["Epic", "Sci-Fi"], type="book", titles={"de": "Wüste"}, attributes={"age": 12}
            ),
            Movie("unused", "Unused", None, []),
        ],
        VOTES,
    )
    for _ in range(2):  # master data stores repeated rows
        with open_load(master, "files") as writer:
            writer.begin_source("usage", "digest")
            names = ["user_id", "movie_id", "type", "steps", "time_ms", "kind", "show", "position"]
            writer.add_events(pa.table([*map(list, zip(*EVENTS, strict=True)), range(len(EVENTS))], names=names))
            writer.commit(writer.write(), HALF_STARS)
    profile = Lookup("http:user", "user", "ann", Outcome.FOUND, {"age": 34, "a.b": "x"}, 1, 1)
    LookupCache(runtime.database).save([profile, profile._replace(step="second", fields={"a.b": "y"})])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frames, "MAX_UNNAMED_KINDS", 1)
        return export_on(spark, settings)


@pytest.fixture
def run(first, settings):
    """Exports in a copy of that home."""
    shutil.copytree(first.folder.parent.parent, settings.home, dirs_exist_ok=True)

    def run(spark=None, out=None, **changes):
        return export_on(spark, load_settings(home=settings.home, **CHOICES | changes), out)

    return run


@pytest.fixture
def recommender(monkeypatch):
    with web_service(monkeypatch, lambda _: (200, {"build": 7})) as service:
        yield service


def rows_of(folder, pattern):
    rows = []
    for path in sorted(folder.glob(pattern)):
        with path.open(newline="") as file:
            rows += list(csv.reader(file))[1:]
    return sorted(rows)


def test_features_go_by_each_events_own_kind(first):
    [ann] = parquet.read_table(first.folder / "books/users.parquet").to_pylist()
    assert ann == {
        "user_id": "ann",
        "ratings": 2,
        "mean_rating": 4.0,
        "watches": 1,
        "shows": 2,
        "first_time": datetime.fromtimestamp(2, UTC),
        "last_time": datetime.fromtimestamp(5, UTC),
        "lookup_age": "34",
        "lookup_a.b": "y",
    }
    assert parquet.read_table(first.folder / "videos/items.parquet").to_pylist() == [
        {"item_id": "dune", "title": "@Dune", "year": 1965, "genres": ["Epic", "Sci-Fi", "Videos"], "ratings": 0}
    ]
    assert rows_of(first.folder, "books/usage-*") == [
        ["ann", "dune", "1970-01-01T00:00:02.000Z", "rating", "5", "saga"],
        ["ann", "emma", "1970-01-01T00:00:03.000Z", "rating", "3", "austen"],
        ["ann", "emma", "1970-01-01T00:00:05.000Z", "watch", "", "austen"],
    ]


def test_usage_holds_the_votes_that_count_and_the_catalogue_every_item(first):
    expected = {key: rating for key, (rating, _) in winning_votes(VOTES).items() if rating is not None}
    usage = rows_of(first.folder, "movies/usage-*")
    assert sorted(((user, item), float(rating)) for user, item, _, _, rating, _ in usage) == sorted(expected.items())
    items = [row[0] for row in rows_of(first.folder, "movies/catalogue-*")]
    assert items == sorted({item for _, item in expected} | {"unused"})


def test_duckdb_reads_the_ratings_with_ids_as_text(first):
    query = f"SELECT user_id, item_id, rating, epoch_ms(time) FROM '{first.folder}/*/ratings.parquet'"
    votes = {(*key, *vote) for key, vote in winning_votes(VOTES).items() if vote[0] is not None}
    others = {("ann", "dune", 5.0, 2000), ("ann", "emma", 3.0, 3000), ("=cmd()", "dune", 0.5, 1000)}
    assert sorted(duckdb.sql(query).fetchall()) == sorted(votes | others)


def test_odd_kinds_and_formulas_stay_text(first):
    [odd] = {file.path.partition("/")[0] for file in first.manifest.files if file.kind == "../.."}
    assert {path.name for path in first.folder.iterdir()} == {
        odd,
        "books",
        "videos",
        "movies",
        "other",
        "manifest.json",
    }
    assert [row[0] for row in rows_of(first.folder / odd, "usage-*")] == ["'=cmd()", "cy"]
    assert rows_of(first.folder, "other/catalogue-*") == [
        ["dune", "'@Dune", "1965", "Epic|Sci-Fi|Videos", "", "", "book", "", '{"de":"Wüste"}', '{"age":12}']
    ]


def test_no_two_kinds_share_a_folder():
    names = {"A": "Books", "B": "books", "C": "Movies", "D": "../", "E": "Bücher", "F": "書"}
    folders = kind_folders(names, ["books", "Books", "x" * 200])
    assert (folders["A"], folders["E"]) == ("books", "bucher")
    assert len({*folders.values(), "movies", "other"}) == len(folders) + 2
    assert all(folder.isidentifier() and folder.isascii() and len(folder) < 60 for folder in folders.values())


def test_the_manifest_lists_every_file(first):
    manifest = json.loads((first.folder / "manifest.json").read_text())
    assert manifest["load"] == 3
    assert [first.folder / file["path"] for file in manifest["files"]] == sorted(first.folder.glob("*/*"))
    assert "movies/usage-00002.csv" in [file["path"] for file in manifest["files"]]
    for file in manifest["files"]:
        content = (path := first.folder / file["path"]).read_bytes()
        rows = len(rows_of(first.folder, file["path"]) if path.suffix == ".csv" else parquet.read_table(path))
        assert (file["rows"], file["bytes"], file["sha256"]) == (
            rows,
            len(content),
            hashlib.sha256(content).hexdigest(),
        )


@pytest.mark.parametrize("max_bytes", [70, 71, 200, 5000])
def test_parts_are_full_but_never_over_the_limit(tmp_path, max_bytes):
    rng = random.Random(max_bytes)
    texts = ["".join(rng.choices('aé書,"\n', k=rng.randint(1, 20))) for _ in range(300)]
    table = pa.table({"text": texts})
    counts = write_parts(tmp_path / "usage", table.schema, table.to_batches(64), max_bytes)
    sizes = [path.stat().st_size for path in counts]
    assert max(sizes) <= max_bytes
    assert all(size > max_bytes - 63 for size in sizes[:-1])
    assert (rows_of(tmp_path, "*"), sum(counts.values())) == (sorted([text] for text in texts), 300)


def test_a_row_longer_than_a_part_is_refused(tmp_path):
    table = pa.table({"text": ["x" * 100]})
    with pytest.raises(ReelrankError, match="export_part_bytes"):
        write_parts(tmp_path / "usage", table.schema, table.to_batches(), 100)


def test_an_export_is_repeated_only_when_something_has_changed(run, first, settings, master):
    again = run()
    assert (again.is_new, again.manifest) == (False, first.manifest)
    started = partial(pytest.raises, AssertionError, match="Spark was started")
    with started():
        run(export_format="csv")
    with started():
        run(out=settings.home.parent / "elsewhere")
    (part := again.folder / "books/usage-00001.csv").rename(part.with_suffix(".away"))
    with started():
        run()
    part.with_suffix(".away").rename(part)
    load(master, votes=[("new", "dune", 1.0, 1)])
    with started():
        run()


def test_a_failed_export_leaves_nothing_and_the_next_replaces_the_oldest(run, first, spark, settings, monkeypatch):
    def fail(*arguments):
        (arguments[-1] / "half.csv").touch()
        raise OSError("disk full")

    exports = settings.home / "exports"
    changes = {"export_format": "csv", "keep_exports": 1, "export_user_columns": "last_time,mean_rating"}
    with monkeypatch.context() as patch:
        patch.setattr("reelrank.features.export.jobs.write_contents", fail)
        with pytest.raises(OSError, match="disk full"):
            run(spark, **changes)
    assert [path.name for path in exports.iterdir()] == [first.folder.name]

    second = run(spark, **changes)
    assert list(exports.iterdir()) == [second.folder]
    assert (second.folder / "books/users.csv").read_text() == (
        '"user_id","last_time","mean_rating"\n"ann","1970-01-01T00:00:05.000Z",4\n'
    )
    assert list((settings.home / "master").glob("export/*")) == []


def test_a_home_whose_votes_are_all_withdrawn_gives_an_empty_export(spark, settings, master, recommender):
    load(master, votes=[("ann", "dune", None, 1)])
    settings = load_settings(home=settings.home, export_url=recommender.url)
    assert export_on(spark, settings).manifest.files == []


def test_parts_are_uploaded_and_then_one_build_is_started(run, recommender, runtime):
    recommender.answer = lambda _: (503, {}) if len(recommender.calls) == 2 else (202, {"build": 7})
    choices = {"export_url": f"{recommender.url}/v1/?key=secret", "export_token": "t0ken"}
    result = run(**choices)
    *puts, build = recommender.calls
    parts = [file for file in result.manifest.files if file.table in ("catalogue", "usage")]
    assert puts[1][:2] == puts[2][:2]
    assert [(call.method, call.path, call.body, call.headers["X-Content-SHA256"]) for call in puts[:1] + puts[2:]] == [
        (
            "PUT",
            f"/v1/{result.manifest.id}/{part.path}?key=secret",
            (result.folder / part.path).read_bytes(),
            part.sha256,
        )
        for part in parts
    ]
    assert build[:2] == ("POST", f"/v1/{result.manifest.id}/build?key=secret")
    assert [file["path"] for file in json.loads(build.body)["files"]] == [part.path for part in parts]
    assert {call.headers["Authorization"] for call in recommender.calls} == {"Bearer t0ken"}

    upload = json.loads((result.folder / "manifest.json").read_text())["upload"]
    assert (upload["status"], upload["detail"], upload["target"]) == (
        "started",
        '{"build": 7}',
        f"{recommender.url}/v1",
    )
    assert recent_runs(runtime.database, "export")[0].details["upload"] == upload
    recommender.calls.clear()
    run(**choices)
    assert recommender.calls == []


@pytest.mark.parametrize(
    ("ending", "status", "builds"), [("usage-00002.csv", 500, 0), ("usage-00002.csv", 307, 0), ("build", 500, 1)]
)
def test_a_failed_upload_keeps_the_export_and_is_tried_again(run, first, recommender, runtime, ending, status, builds):
    recommender.answer = lambda call: (status if call.path.endswith(ending) else 200, {}, ("Location", "/moved"))
    with pytest.raises(ReelrankError, match=f"answered {status}. The export is kept"):
        run(export_url=recommender.url)
    assert [call.method for call in recommender.calls].count("POST") == builds
    assert read_whole(runtime.home.root / "exports" / first.folder.name).upload.status == "failed"
    record = recent_runs(runtime.database, "export")[0]
    assert record.status == record.details["upload"]["status"] == "failed"

    recommender.answer = lambda _: (200, {})
    assert run(export_url=recommender.url).manifest.upload.status == "started"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("USER_COLUMNS", "ratings,title", "Unknown column in export_user_columns: title."),
        ("ITEM_COLUMNS", "lookup_age", "Unknown column in export_item_columns: lookup_age."),
        ("PART_BYTES", "100000001", "export_part_bytes"),
        ("URL", "recommender/v1", "export_url is not understood"),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, name, value, message):
    result = CliRunner().invoke(cli, ["--home", settings.home, "export"], env={f"REELRANK_EXPORT_{name}": value})
    assert (result.exit_code, message in result.output) == (1, True)


def test_an_empty_home_has_nothing_to_export(settings):
    result = CliRunner().invoke(cli, ["--home", settings.home, "export", "--json"])
    assert (result.exit_code, json.loads(result.stdout)) == (0, {"folder": None, "new": False, "manifest": None})
