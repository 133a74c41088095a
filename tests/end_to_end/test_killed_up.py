import signal
from pathlib import Path

import pytest

from reelrank.monitoring.runs import recent_runs
from reelrank.ops.schedule.drop_folder import DropFolder
from reelrank.system.network import free_port
from tests.support.processes import is_alive, request, run, running
from tests.support.waiting import wait_until

pytestmark = pytest.mark.cluster

FILES = 12


def test_up_killed_during_a_run_and_started_again_loads_each_file_once(settings, runtime, master):
    changes = {"port": free_port(), "workers": 1, "drop_settle_seconds": 0, "spark_memory": "1g"}
    settings = settings.model_copy(update=changes)
    site, drop = f"http://127.0.0.1:{settings.port}", DropFolder(runtime).root
    (drop / "movies.csv").write_text("movieId,title,genres\n1,Toy Story (1995),Comedy\n")
    for user in range(FILES):
        (drop / f"ratings-{user}.csv").write_text(f"userId,movieId,rating,timestamp\n{user},1,4.0,1000000000\n")
    names = sorted(path.name for path in drop.iterdir())

    with running(settings, "up") as first:
        first.wait_for_output("Reading ratings")
        old_family = first.family()
        first.process.kill()
        with running(settings, "up") as second:
            second.wait_for_output(f"running at {site}")
            second.wait_for_output("The next run is at", seconds=600)
            assert not any(map(is_alive, old_family))
            runs = recent_runs(runtime.database, "scheduled")
            assert [one.status for one in runs] == ["ok", "interrupted"]
            assert runs[0].details["steps"][1]["statistics"]["done"], "the kill came too late to test anything"

            assert sorted(Path(file.name).name for load in master.manifest().loads for file in load.sources) == names
            assert sorted(path.name for path in (drop / "done").iterdir()) == names
            assert request(f"{site}/api/movies/1")[1]["count"] == FILES
            assert request(f"{site}/api/ratings", {"user_id": "new", "movie_id": "1", "rating": 2})[0] == 202
            wait_until(lambda: request(f"{site}/api/movies/1")[1]["count"] == FILES + 1, "the streamed vote")

            family = second.family()
            second.process.send_signal(signal.SIGHUP)
            assert second.process.wait(60) == 0
            wait_until(lambda: not any(map(is_alive, family)), "every process to end")
            assert "Traceback" not in first.output() + second.output()
    run(settings, "audit")
    assert run(settings, "sql", "SELECT title, votes FROM movie_averages").stdout.endswith(f"Toy Story\t{FILES}\n")
