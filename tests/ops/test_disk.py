import resource
import subprocess
import sys

from reelrank.eventlog.connect import open_served_log

from reelrank.batch.archive import archive_log
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.eventlog.base import distance
from reelrank.features.recommend.impression_archive import served_days
from reelrank.features.recommend.impressions import Impression, ImpressionLog
from reelrank.features.recommend.registry import Registry
from reelrank.ops.tidy import tidy
from reelrank.settings import environment_for
from reelrank.warehouse.compaction import compact, delete_discarded
from reelrank.warehouse.master import MasterData
from tests.data_prep.support import HEADER, SAMPLES, segments, stored, write
from tests.support.commands import invoke, invoke_json
from tests.support.films import MOVIES


def keeping(settings, **days):
    return settings.model_copy(update={f"keep_{name}_days": value for name, value in days.items()})


def test_thirty_runs_on_a_trickle_keep_the_number_of_files_level(site, master):
    settings, counts = keeping(site.settings, log=0).model_copy(update={"grace_seconds": 0}), []
    for run in range(30):
        site.send(*((f"user {run} {number}", "1", 3.0) for number in range(10)))
        archived = archive_log(master, site.log)
        compact(master, run)
        site.publish(MOVIES, offsets=archived.offsets, last_load=run + 1)
        delete_discarded(master)
        tidy(settings)
        counts.append(sum(path.is_file() for path in settings.home.rglob("*")))
    assert max(counts[20:]) <= max(counts[:10])
    assert len({event["user_id"] for event in stored(master, "events")}) == len(stored(master, "events")) == 300
    assert site.log.extent().start == {0: 300}


def test_the_log_is_trimmed_only_where_it_is_old_archived_and_in_the_live_batch(either_site):
    site, master = either_site, MasterData(either_site.settings)
    site.send(*((f"user {number}", "1", 3.0) for number in range(8)))
    built_on = archive_log(master, site.log).offsets
    assert tidy(keeping(site.settings, log=0))["log_records"] == 0
    site.publish(MOVIES, offsets=built_on)
    site.send(("archived later", "1", 3.0))
    archive_log(master, site.log)
    site.send(("not archived", "1", 3.0))
    assert tidy(site.settings)["log_records"] == 0
    assert tidy(keeping(site.settings, log=0))["log_records"] == 8
    assert site.log.extent().start == built_on
    site.drain()
    assert site.queries.live().movies(["1"])[0].standing.count == 2


def test_old_served_lists_rejected_rows_dropped_files_and_runs_go(settings, master):
    invoke(settings, "ingest", SAMPLES / "bad-rows")
    done, failed = (write(settings.home / "drop" / folder / "old.csv", "x") for folder in ("done", "failed"))
    lists = ImpressionLog(settings)
    for age in 0, 91:
        lists.record(Impression("u", now_ms() - age * DAY_MS, "popularity", ["1"]))
    lists.flush()
    assert {name: count for name, count in invoke_json(settings, "tidy").items() if count} == {"served_lists": 1}
    assert list(served_days(settings).values()) == [1]

    removed = tidy(keeping(settings, log=0, quarantine=0, dropped=0, runs=0))
    assert (removed["quarantined_rows"], removed["dropped_files"], removed["runs"]) == (8, 1, 2)
    assert (stored(master, "quarantine"), len(stored(master, "events"))) == ([], 10)
    assert (done.exists(), failed.exists()) == (False, True)
    assert distance(*open_served_log(settings).extent()[1:]) == 0


def test_old_models_go_unless_an_experiment_is_testing_them(settings):
    registry = Registry(settings)
    labels = [registry.register("als", {}).label for _ in range(3)]
    invoke(settings, "experiment", "start", labels[0])
    assert tidy(settings.model_copy(update={"keep_models": 1}))["models"] == 1
    assert [version.label for version in registry.versions()] == [labels[0], labels[2]]


def test_a_write_that_finds_no_room_gives_a_clear_error_and_damages_nothing(settings, master, tmp_path):
    invoke(settings, "ingest", SAMPLES / "movielens-csv")
    before = master.manifest()
    ratings = write(tmp_path / "ratings.csv", HEADER + "".join(f"{n},{n % 97},4,{n}\n" for n in range(50_000)))
    result = subprocess.run(
        [sys.executable, "-m", "reelrank", "ingest", ratings],
        env=environment_for(settings),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "free some space" in result.stderr
    assert (master.manifest(), len(segments(master))) == (before, 1)
    assert invoke_json(settings, "ingest", ratings)["ratings"]["accepted"] == 50_000
