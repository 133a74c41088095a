import resource
import subprocess
import sys

import pytest

from reelrank.batch.archive import archive_log
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.eventlog.base import distance
from reelrank.feature import Feature
from reelrank.features.recommend import IMPRESSIONS
from reelrank.features.recommend.impressions.log import Impression, ImpressionLog
from reelrank.features.recommend.parts import open_archive, open_registry
from reelrank.monitoring.runs import recent_runs
from reelrank.ops.tidy import tidy
from reelrank.runtime import Runtime
from reelrank.settings import environment_for
from reelrank.system.network import free_port
from reelrank.warehouse.master.compaction import compact, delete_discarded
from tests.data_prep.support import HEADER, SAMPLES, segments, stored, write
from tests.support.commands import invoke, invoke_json
from tests.support.films import MOVIES


def tidy_with(runtime, **settings):
    with runtime.with_settings(**settings) as changed:
        return tidy(changed)


def test_thirty_runs_on_a_trickle_keep_the_number_of_files_level(site, master):
    counts = []
    for run in range(30):
        site.send(*((f"user {run} {number}", "1", 3.0) for number in range(10)))
        archived = archive_log(master, site.log)
        compact(master, run)
        site.publish(MOVIES, offsets=archived.offsets, last_load=run + 1)
        delete_discarded(master, 300)
        tidy_with(site.runtime, keep_log_days=0, grace_seconds=0)
        counts.append(sum(path.is_file() for path in site.settings.home.rglob("*")))
    assert max(counts[20:]) <= max(counts[:10])
    assert len({event["user_id"] for event in stored(master, "events")}) == len(stored(master, "events")) == 300
    assert site.log.extent().start == {0: 300}


def test_the_log_is_trimmed_only_where_it_is_old_archived_and_in_the_live_batch(either_site):
    site, master = either_site, either_site.runtime.master
    site.send(*((f"user {number}", "1", 3.0) for number in range(8)))
    built_on = archive_log(master, site.log).offsets
    assert tidy_with(site.runtime, keep_log_days=0)["log_records"] == 0
    site.publish(MOVIES, offsets=built_on)
    site.send(("archived later", "1", 3.0))
    archive_log(master, site.log)
    site.send(("not archived", "1", 3.0))
    assert tidy(site.runtime)["log_records"] == 0
    assert tidy_with(site.runtime, keep_log_days=0)["log_records"] == 8
    assert site.log.extent().start == built_on
    site.drain()
    assert site.queries.live().movies(["1"])[0].scores.count == 2


def test_old_impressions_rejected_rows_dropped_files_and_runs_go(settings, runtime, master):
    invoke(settings, "ingest", SAMPLES / "bad-rows")
    done, failed = (write(settings.home / "drop" / folder / "old.csv", "x") for folder in ("done", "failed"))
    impressions = ImpressionLog(runtime.topic(IMPRESSIONS))
    for age in 0, 91:
        impressions.record(Impression("u", now_ms() - age * DAY_MS, "popularity", ["1"]))
    impressions.flush()
    assert {name: count for name, count in invoke_json(settings, "tidy").items() if count} == {"served_lists": 1}
    assert list(open_archive(runtime).days().values()) == [1]

    removed = tidy_with(runtime, keep_log_days=0, keep_quarantine_days=0, keep_dropped_days=0, keep_runs_days=0)
    assert (removed["quarantined_rows"], removed["dropped_files"], removed["runs"]) == (8, 1, 2)
    assert (stored(master, "quarantine"), len(stored(master, "events"))) == ([], 10)
    assert (done.exists(), failed.exists()) == (False, True)
    assert distance(*runtime.topic(IMPRESSIONS).extent()[1:]) == 0


def test_old_models_go_unless_an_experiment_is_testing_them(settings, runtime):
    registry = open_registry(runtime)
    labels = [registry.register("als", {}).label for _ in range(3)]
    invoke(settings, "experiment", "start", labels[0])
    assert tidy_with(runtime, keep_models=1)["models"] == 1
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


def test_a_store_that_is_down_keeps_no_other_rule_from_running(settings):
    invoke(settings, "ingest", SAMPLES / "bad-rows")
    down = settings.model_copy(update={"store": f"hbase://127.0.0.1:{free_port()}", "keep_quarantine_days": 0})
    assert "HBase" in invoke(down, "tidy", status=1).stderr
    assert invoke_json(settings, "quarantine", "list") == []


def test_a_bug_in_one_rule_keeps_no_other_from_running(settings):
    features = [Feature("broken", tidy=lambda _: 1 / 0), Feature("sound", tidy=lambda _: {"things": 3})]
    with Runtime(settings, features) as runtime:
        with pytest.raises(ReelrankError, match="division by zero"):
            tidy(runtime)
        assert recent_runs(runtime.database)[0].details["removed"]["things"] == 3
