import shutil

import pytest

from reelrank.batch.archive import archive_log
from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.load.recorded_ingest import recorded_ingest
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.events import Event, EventType
from reelrank.eventlog.embedded import EmbeddedLog
from tests.data_prep.support import MOVIELENS, columns, run, stored, write


@pytest.fixture
def undated(tmp_path):
    return write(tmp_path / "undated.csv", "user,movie,rating\n1,1,5\n1,1,2\n")


@pytest.mark.parametrize("is_archived", [False, True])
def test_over_live_votes_an_undated_file_needs_a_time(runtime, master, undated, is_archived):
    runtime.log.send([Event(1, EventType.RATING, "9", "1", 100, 100, 3.0)])
    if is_archived:
        archive_log(master, runtime.log)
        shutil.rmtree(master.home.log)
    with pytest.raises(ReelrankError, match="--as-of"):
        recorded_ingest(runtime, [undated])
    assert "--as-of" in run(master, undated, "--as-of", "2999-01-01").stderr
    assert run(master, undated, "--as-of", "1970-01-02").exit_code == 0
    assert columns(stored(master, "events")[-2:], "steps", "time_ms") == [(9, 86_400_000), (3, 86_400_001)]


def test_a_log_that_cannot_be_asked_is_not_guessed_at(master, undated, tmp_path):
    class Down(EmbeddedLog):
        def extent(self):
            raise Unavailable("log", "Kafka is not answering.")

    down = Down(tmp_path / "down")
    assert ingest(master, [MOVIELENS], logs=[down]).load
    with pytest.raises(Unavailable, match=r"cannot be asked.*Kafka is not answering.*--as-of"):
        ingest(master, [undated], logs=[down])
