import random
import re
import subprocess
import sys
from contextlib import nullcontext

import pytest

import reelrank
from reelrank import hql
from reelrank.analysis.site import as_frame
from reelrank.app import load_settings, open_runtime
from reelrank.batch import query
from reelrank.batch.archive import archive_log
from reelrank.data_prep.load.ingest import ingest
from reelrank.domain.events import Ban, Edit, EventType, Profile, checked_event
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.standing import Segmenting
from reelrank.domain.times import now_ms
from reelrank.domain.votes import Exclusion
from reelrank.warehouse.master.edits import current_aliases
from reelrank.warehouse.spark.computed import LAYOUT, ComputedTables, derived_folders, record_computed
from reelrank.warehouse.spark.tables import HiveTables, Rules
from tests.data_prep.formats.suite import FORMATS_PAGE
from tests.data_prep.support import HEADER, MOVIELENS, write
from tests.support.commands import invoke

[EXAMPLE] = re.findall(r"(?s)```python\n(import plotly.*?)```", FORMATS_PAGE.with_name("python.md").read_text())
FILES = [
    {
        "users.csv": "userId,age,country,plan\n1,20,FI,gold\n2,30,,\n",
        "tags.csv": "userId,movieId,tag,timestamp\n1,1,fun,1\n1,1,Fun,2\n2,1,FUN,1\n3,1,FUN,1\n1,5,b,1\n2,4,B,1\n",
        "credits.csv": "cast,crew,id\n[{'name': 'Zoë'}],[],603\n",
    },
    {"facts.csv": "movieId,type,attributes.age,titles.de\n1,,0,Spielzeug\n2,series,16,\n"},
    {"users.csv": "userId,age\n1,21\n", "movies.csv": "movieId,title\n1,Toy Story (1995)\n2,Matrix (1999)\n"},
]


def ratings():
    """Movie 3 rises from 2 to 4.5 in the last year. The others' votes are earlier and random, and Emma has most."""
    rng = random.Random(1)
    rows = [
        (
            rng.randint(1, 9),
            rng.choice("1124567"),
            rng.choice([1, 2.5, 5, "delete", "watch"]),
            rng.randint(1, 9) * 3 * 10**6,
        )
        for _ in range(150)
    ]
    rows += [
        (f"{when}{n}", 3, stars, when) for when, stars in ((1_500_000_000, 2), (1_600_000_000, 4.5)) for n in range(3)
    ]
    return HEADER + "".join(",".join(map(str, row)) + "\n" for row in [*rows, (1, 1, "bad", 1)])


@pytest.fixture(scope="module")
def home(spark, tmp_path_factory):
    """With the tables that a batch leaves, and something in each of them."""
    folder = tmp_path_factory.mktemp("analysis")
    with open_runtime(load_settings(home=folder / "home", buckets=1, prefix="analysis")) as runtime:
        master, now = runtime.master, now_ms()
        ingest(master, [MOVIELENS / "movies.csv", MOVIELENS / "links.csv", write(folder / "ratings.csv", ratings())])
        for files in FILES:
            ingest(master, [write(folder / name, content) for name, content in files.items()])
        listed = checked_event(EventType.WATCHLIST, "1", "9", scale=HALF_STARS, received_ms=now)
        edits = Edit("5", {"merged_into": "4"}, now), Edit("6", {"hidden": True}, now)
        runtime.log.send([listed, *edits, Ban("2", True, now), Ban("3", True, now), Ban("3", False, now)])
        runtime.log.send(Profile("3", one, now, now) for one in ({"birth_year": 1990}, {"paid": True}, {"age": None}))
        archive_log(master, runtime.log)

        loads = master.manifest().loads
        changes = [Exclusion("4", 0, 15 * 10**9)], current_aliases(master.storage, loads)
        rules = Rules(HALF_STARS, loads[-1].number, {}, *changes, 5, 200, Segmenting(("plan", "age"), 2020))
        tables = HiveTables(spark, master.storage, "analysis", derived_folders("g1"), 1, loads, rules)
        tables.compute_segments()
        tables.compute("sources", "users", *hql.MOVIES, *hql.COUNTS, *hql.RANKINGS)
        record_computed(master, ComputedTables(1, loads, tables.parameters, "g1", tables.folders, LAYOUT))
    return folder / "home"


def in_any_order(frame):
    if "marks" in frame:
        frame = frame.explode(["movie_ids", "marks"])
    return sorted(map(repr, frame.to_dict("records")))


@pytest.mark.parametrize("name", sorted(hql.NAMES))
def test_a_table_is_what_spark_gives(spark, home, name):
    ours, sparks = reelrank.open(home).table(name), as_frame(spark.table(f"analysis.{name}").toArrow())
    assert len(ours)
    assert list(ours.dtypes.items()) == list(sparks.dtypes.items())
    assert in_any_order(ours) == in_any_order(sparks)


def test_the_manuals_example_runs_without_java(spark, home, tmp_path):
    script = f"{EXAMPLE}\nimport sys\nassert 'pyspark' not in sys.modules"
    environment = {"REELRANK_HOME": str(home), "PYTHONPATH": ":".join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout.split()[-3:] == ["3", "Amelie", "2.5"], done.stderr
    assert '"title":{"text":"Emma"}' in (tmp_path / "by_month.html").read_text()


def test_a_query_gives_typed_columns_and_cannot_change_a_table(spark, home, monkeypatch):
    monkeypatch.setattr(query, "_session", lambda _: nullcontext(spark))
    with open_runtime(load_settings(home=home, prefix="analysis")) as runtime:
        answer = query.query_as_arrow(runtime, "SELECT age, country, other FROM users WHERE user_id = '1'")
        with pytest.raises(reelrank.ReelrankError, match="users"):
            query.query_as_arrow(runtime, "DROP VIEW users")
    assert as_frame(answer).to_dict("records") == [{"age": 21, "country": "FI", "other": {"plan": "gold"}}]


def test_what_is_not_there_is_explained(master, tmp_path):
    with pytest.raises(reelrank.ReelrankError, match="no site"):
        reelrank.open(tmp_path / "elsewhere")
    assert not (tmp_path / "elsewhere").exists()
    ingest(master, [MOVIELENS])
    site = reelrank.open(str(master.home.root))
    assert len(site.table("events")) == 14
    for name, remedy in ("rankings", "reelrank batch"), ("ratings", "latest_votes"):
        with pytest.raises(reelrank.ReelrankError, match=remedy):
            site.table(name)


@pytest.mark.cluster  # for its time alone: it starts Spark four times
def test_sql_leaves_the_metastore_to_others(settings):
    invoke(settings, "ingest", MOVIELENS)
    subprocess.run([sys.executable, "-m", "reelrank", "--home", settings.home, "batch"], check=True)
    site = reelrank.open(settings.home)
    assert in_any_order(site.sql("SELECT * FROM latest_votes")) == in_any_order(site.table("latest_votes"))
    assert site.sql("SELECT 'é' AS a, 1 AS a FROM users").shape == (0, 2)
    with pytest.raises(reelrank.ReelrankError, match="no_such_column"):
        site.sql("SELECT no_such_column FROM movies")
