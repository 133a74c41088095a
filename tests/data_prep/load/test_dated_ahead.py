"""A fresh export in a zone east of UTC has rows from the future. They must not beat what the user does next."""

import pytest

from reelrank.batch.archive import archive_log
from reelrank.data_prep.load.ingest import ingest
from reelrank.domain.times import now_ms
from reelrank.features.members.export import export_user
from tests.data_prep.support import HEADER, write
from tests.support.site import vote_event

HOUR_MS = 3_600_000


@pytest.fixture
def export(master, tmp_path):
    """Ingests ann's ratings, each given as a movie, a rating and how many hours ahead it is."""
    start_ms = now_ms()

    def export(*rows):
        lines = "".join(f"ann,{movie},{rating},{start_ms + hours * HOUR_MS}\n" for movie, rating, hours in rows)
        return ingest(master, [write(tmp_path / "ratings.csv", HEADER + lines)]).tallies["ratings"]

    return export


def ratings(runtime):
    archive_log(runtime.master, runtime.log)
    return {each["movie_id"]: each["rating"] for each in export_user(runtime, "ann")["ratings"]}


def test_a_later_act_counts_even_if_the_next_export_repeats_the_row(runtime, export):
    rows = [("1", 5, 8), ("2", 5, 8), ("3", 5, 8)]
    export(*rows)
    runtime.log.send([vote_event("ann", "1", 2.0), vote_event("ann", "2", None)])
    assert ratings(runtime) == {"1": 2, "3": 5}
    tally = export(*rows, ("4", 1, 9))
    assert (tally.accepted, tally.duplicates) == (1, 3)
    assert ratings(runtime) == {"1": 2, "3": 5, "4": 1}


def test_rows_from_the_future_keep_their_order(runtime, export):
    export(("1", 1, 8), ("1", 5, 6), ("1", "delete", 7), ("1", 4, -1), ("2", 2, 3), ("2", 4, 3), ("2", 5, 2))
    assert ratings(runtime) == {"1": 1, "2": 4}


def test_undated_rows_keep_theirs(runtime, tmp_path):
    ingest(runtime.master, [write(tmp_path / "undated.csv", "user,movie,rating\nann,1,5\nann,1,4\nann,1,2\n")])
    assert ratings(runtime) == {"1": 2}
