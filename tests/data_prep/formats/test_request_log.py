import json
from typing import ClassVar

import pytest

from reelrank.data_prep import text
from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.load.recorded_ingest import recorded_ingest
from reelrank.monitoring.alerts import Alerts
from tests.data_prep.formats.suite import FormatSuite
from tests.data_prep.support import SAMPLES, columns, counts, run, stored, write

START = 1_700_000_000


def minutes(user, numbers, start=START):
    return "".join(f"{start + 60 * number},{user},GET /data/m/m+1931/{number}.mpg\n" for number in numbers)


class TestRequestLog(FormatSuite):
    format = "request-log"
    file_name = "requests.log"
    content = (
        "2024-03-01T20:00,11,GET /data/m/m+1931/0.mpg\n"
        "2024-03-01T21:51:07.123456,12,recommendation request here:8082, status 200, result: m+1931, 26 ms\n"
        "2024-03-01T21:50:00,11,GET /rate/i,+robot+2004=0\n"
    )
    bad_row = "2024-03-01T21:50:00,11,GET /rate/m+1931="
    expected: ClassVar = [
        {"user_id": "11", "movie_id": "m+1931", "type": 2, "steps": None, "time_ms": 1_709_323_200_000},
        {"user_id": "11", "movie_id": "i,+robot+2004", "type": 0, "steps": 0, "time_ms": 1_709_329_800_000},
    ]

    @pytest.mark.parametrize("row", ["{};{};{};;", "{}\t{}\t{}", '"{}","{}","{}"', " {} , {} , {} HTTP/1.1 "])
    def test_as_a_spreadsheet_saves_it(self, tmp_path, row):
        lines = [row.format(*line.split(",", 2)) for line in self.content.splitlines()]
        header = row.format("Time", "User ID", "Request").replace("HTTP/1.1", "")
        self.check(tmp_path / "log.csv", "\n".join(["March log", header, *lines]))


def test_the_sample_accounts_for_every_line(master):
    for _ in range(2):
        printed = json.loads(run(master, SAMPLES / "request-log", "--json").stdout)
        assert (printed["ratings"]["read"], printed["watches"]["read"], printed["skipped_lines"]) == (8, 3, 1)
    assert [tuple(tally.summary().values()) for tally in master.manifest().loads[0].tallies.values()] == [
        (8, 5, 1, 2),
        (3, 1, 2, 0),
    ]


def test_a_garbled_line_is_rejected_but_is_no_rating(master, tmp_path):
    bad = f"{START},7,GET /data/m/m+1931/x.mpg\n???\nsoon,7,GET /health\n{START},7,GET /rate/m+1931\n"
    report = ingest(master, [write(tmp_path / "a.log", minutes(7, range(5)) + bad + f"{START},7,GET /health\n")])
    assert (counts(report), counts(report, "watches"), report.skipped_lines) == ((1, 0, 0, 1), (8, 1, 4, 3), 1)
    assert master.manifest().scale is None


def test_minutes_are_one_watch_across_batches_and_loads_until_a_long_pause(master, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_LENGTH", 200)
    first = minutes(7, reversed(range(30))) + minutes(8, range(30))
    assert counts(ingest(master, [write(tmp_path / "a.log", first)]), "watches") == (60, 2, 58, 0)
    later = minutes(7, range(30, 60)) + minutes(8, range(30), START + 7 * 86_400)
    assert counts(ingest(master, [write(tmp_path / "b.log", later)]), "watches") == (60, 1, 59, 0)
    assert set(columns(stored(master, "events"), "user_id", "time_ms")) == {
        ("7", START * 1000),
        ("8", START * 1000),
        ("8", (START + 7 * 86_400) * 1000),
    }


def test_further_minutes_raise_no_alert(runtime, tmp_path, monkeypatch):
    raised = []
    monkeypatch.setattr(Alerts, "raise_once", lambda self, key, *_, **__: raised.append(key))
    recorded_ingest(runtime, [write(tmp_path / "a.log", minutes(7, range(30)))])
    recorded_ingest(runtime, [write(tmp_path / "b.log", minutes(8, range(3)) + "1,2\n")])
    assert raised == ["run 2:watches:rejected"]
