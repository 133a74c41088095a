import pytest

from reelrank.batch.archive import archive_log
from reelrank.batch.audit import audit
from reelrank.batch.rebuild import delete_replaced_files, rebuild
from reelrank.domain.errors import ReelrankError
from reelrank.domain.movies import Movie
from reelrank.warehouse.master.compaction import compact, delete_discarded
from tests.data_prep.support import HEADER, SAMPLES, segments, stored, write
from tests.support.checks import assert_serves
from tests.support.commands import invoke, invoke_json

CATALOGUE = "movieId,title,genres\n" + "".join(f"{n},Film {n} (1990),Drama\n" for n in range(1, 9))


@pytest.fixture
def ingest(settings, tmp_path):
    def run(content, *flags, **options):
        return invoke_json(settings, "ingest", write(tmp_path / "file.csv", content), *flags, **options)

    return run


def test_a_dry_run_reports_the_same_rows_and_leaves_nothing(settings, master):
    dry = invoke_json(settings, "ingest", SAMPLES / "bad-rows", "--dry-run")
    assert (dry["load"], dry["new"], master.manifest().scale, segments(master)) == (None, True, None, set())
    assert invoke_json(settings, "runs", "list") == {"runs": []}
    assert invoke_json(settings, "ingest", SAMPLES / "bad-rows") | {"load": None} == dry


def test_what_an_undone_load_superseded_returns_even_after_compaction(spark, site, master, ingest):
    ingest(CATALOGUE)
    good = [(f"u{n}", "1", 4.0, 1000_000) for n in range(4)]
    for user, *_ in good:
        ingest(f"{HEADER}{user},1,4,1000\n{user},2,nine,1000\n")
    wrong = [ingest(f"{HEADER}u0,1,0.5,2000\nu9,2,1,2000\n")["load"], ingest("movieId,title\n1,Wrong (1990)\n")["load"]]
    site.publish([Movie("1", "Wrong")], last_load=7)
    assert (compact(master, 7), len({load.segment for load in master.manifest().loads})) == (7, 1)

    for load_id in wrong:
        invoke(site.settings, "loads", "undo", load_id, "--yes")
    with pytest.raises(ReelrankError, match="was undone"):
        audit(spark, master, site.writer, site.log)
    rebuild(spark, site.runtime)
    delete_replaced_files(master, 300)
    assert_serves(site.queries.live(), [Movie(str(n), "", genres=["Drama"]) for n in range(1, 9)], good)
    assert site.queries.live().movies(["1"])[0].movie.title == "Film 1"
    assert len(segments(master)) == 1
    listed = invoke_json(site.settings, "quarantine", "list")
    assert len({row["load"] for row in listed}) == 4
    assert ingest(f"{HEADER}u0,1,0.5,2000\nu9,2,1,2000\n")["ratings"]["accepted"] == 2
    assert ingest(f"{HEADER}u1,1,4,1000\n")["ratings"]["duplicates"] == 1


def test_undoing_the_only_ratings_frees_the_scale_unless_the_log_has_some(site, master, ingest):
    ingest(CATALOGUE)
    first = ingest(f"{HEADER}u,1,9,1000\n", "--scale", "0:10:1")["load"]
    assert invoke_json(site.settings, "loads", "undo", first, "--yes")["scale_is_free"]
    second = ingest(f"{HEADER}u,1,4.5,1000\n")["load"]
    site.send(("live", "1", 3.5))
    assert not invoke_json(site.settings, "loads", "undo", second, "--yes")["scale_is_free"]
    assert [load["movies"]["read"] for load in invoke_json(site.settings, "loads", "list")["loads"]] == [8]


def test_undo_asks_first_and_refuses_unknown_loads_and_the_log(site, master, ingest):
    load_id = ingest(CATALOGUE)["load"]
    for answer in "n\n", "":
        assert "--yes" in invoke(site.settings, "loads", "undo", load_id, input=answer, status=1).stderr
    assert "loads list" in invoke(site.settings, "loads", "undo", "nothing", "--yes", status=1).stderr
    site.send(("live", "1", 3.5))
    archive_log(master, site.log)
    assert "live events" in invoke(site.settings, "loads", "undo", master.manifest().loads[1].id, status=1).stderr
    invoke(site.settings, "loads", "undo", load_id, input="y\n")
    assert stored(master, "catalogue") == []


def test_undone_files_outlast_a_job_that_is_reading_them(settings, master, ingest):
    invoke(settings, "loads", "undo", ingest(CATALOGUE)["load"], "--yes")
    with master.reader_lock():
        delete_discarded(master, 300)
    assert len(segments(master)) == 1
    delete_discarded(master, 300)
    assert segments(master) == set()


@pytest.mark.parametrize(
    ("titles", "needs_yes"),
    [
        ({n: f"Other {n} (1990)" for n in range(1, 6)}, True),
        ({n: f"Other {n} (2001)" for n in (1, 2, 3, 50, 51, 52)}, True),
        ({n: f"Corrected {n} (1990)" for n in range(1, 4)}, False),
        ({n: f"FILM {n} (1990)" for n in range(1, 9)}, False),
    ],
)
def test_a_catalogue_that_is_of_other_movies_needs_confirmation(settings, master, ingest, tmp_path, titles, needs_yes):
    ingest(CATALOGUE)
    other = write(tmp_path / "other.csv", "movieId,title\n" + "".join(f"{n},{text}\n" for n, text in titles.items()))
    assert ("needs --yes" in invoke(settings, "ingest", other, "--dry-run").stdout) == needs_yes
    assert ("is 'Film" in invoke(settings, "ingest", other, status=int(needs_yes)).stderr) == needs_yes
    assert len(master.manifest().loads) == 2 - needs_yes
    invoke(settings, "ingest", other, "--yes")
    assert len(master.manifest().loads) == 2
