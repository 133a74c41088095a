import json
import signal
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from reelrank.cli.main import cli
from reelrank.data_prep import text
from reelrank.data_prep.options import ReadOptions
from reelrank.domain.errors import ReelrankError
from reelrank.domain.events import decode_event
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.times import now_ms
from reelrank.speed.replay import CHUNK_EVENTS, replay
from tests.data_prep.support import HEADER, SAMPLES, write


@pytest.fixture
def log(runtime):
    return runtime.log


def logged(log, scale=HALF_STARS):
    records = [record for chunk in log.read({}, log.extent().end) for record in chunk]
    return [decode_event(record.payload, record.logged_ms, scale) for record in records]


def many_ratings(tmp_path, count):
    return write(tmp_path / "ratings.csv", HEADER + "".join(f"{user},1,4,100\n" for user in range(count)))


def test_valid_rows_are_sent_in_file_order_and_bad_ones_reported(master, log, tmp_path, caplog):
    path = write(tmp_path / "r.csv", HEADER + "2,1,4.5,300.25\n1,1,9,200\n1,1,delete,100\n")
    assert replay(master, log, path) == (2, 1, False)
    assert [(event.type, event.user_id, event.rating, event.time_ms) for event in logged(log)] == [
        ("rating", "2", 4.5, 300_250),
        ("withdrawal", "1", None, 100_000),
    ]
    [message] = caplog.messages
    assert "line 3" in message
    assert "rating_off_scale" in message


@pytest.mark.parametrize("is_dated", [False, True])
def test_of_undated_or_early_rows_the_later_wins(master, log, tmp_path, is_dated):
    header, time = (HEADER, f",{now_ms() + 3_600_000}") if is_dated else ("user,movie,rating\n", "")
    replay(master, log, write(tmp_path / "r.csv", header + "".join(f"1,1,{stars}{time}\n" for stars in (5, 3, 1))))
    first, second, third = (event.time_ms for event in logged(log))
    assert first < second < third <= now_ms() + 3


def test_as_now_sends_old_rows_as_new_votes_in_their_order(master, log, tmp_path):
    before = now_ms()
    replay(master, log, write(tmp_path / "r.csv", HEADER + "1,1,5,300\n1,1,3,200\n"), as_now=True)
    first, second = (event.time_ms for event in logged(log))
    assert before - 2 <= first < second <= now_ms() + 2


def test_the_scale_is_settled_before_the_first_send_and_not_by_a_refused_file(master, log, tmp_path, monkeypatch):
    path = write(tmp_path / "r.csv", HEADER + "1,1,4,100\n1,2,9,100\n1,3,8,100\n")
    with pytest.raises(ReelrankError, match="--scale"):
        replay(master, log, path)
    assert (logged(log), master.manifest().scale) == ([], None)
    scales = []
    monkeypatch.setattr(log, "send", lambda events: scales.append(master.manifest().scale))
    replay(master, log, path, options=ReadOptions(scale=Scale(0, 10, 1)))
    assert scales == [Scale(0, 10, 1)]


@pytest.mark.parametrize(("rate", "count"), [(0.2, 5), (7, 50), (1000, 2000)])
def test_slow_sends_and_long_sleeps_cause_no_drift(master, log, tmp_path, monkeypatch, rate, count):
    now, sent, lags = [1000.0], [], []

    def sleep(seconds):
        now[0] += seconds + 0.004

    def send(events):
        lags.append(now[0] - 1000 - len(sent) / rate)
        sent.extend(events)
        now[0] += 0.02

    monkeypatch.setattr(log, "send", send)
    monkeypatch.setattr("reelrank.speed.replay.time", SimpleNamespace(monotonic=lambda: now[0], sleep=sleep))
    replay(master, log, many_ratings(tmp_path, count), rate)
    assert len(sent) == count
    assert lags == pytest.approx([0] + [0.004] * (len(lags) - 1))
    assert len(lags) >= min(count, 40)


def test_ctrl_c_during_a_send_gives_the_exact_count(master, log, tmp_path, monkeypatch):
    def send(events, send=log.send):
        send(events)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(log, "send", send)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        assert replay(master, log, many_ratings(tmp_path, CHUNK_EVENTS + 1)) == (CHUNK_EVENTS, 0, True)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(logged(log)) == CHUNK_EVENTS


def test_the_command(settings, log):
    def run(path, *flags):
        return CliRunner().invoke(cli, ["--home", str(settings.home), "replay", str(SAMPLES / path), *flags])

    for rate in "0", "0.1", "nan", "inf":
        assert "--rate must be" in run("bad-rows", "--rate", rate).stderr
    assert "holds no ratings" in run("movielens-csv/movies.csv").stderr
    assert json.loads(run("bad-rows/ratings.csv", "--json").stdout) == {"sent": 10, "rejected": 8, "interrupted": False}
    assert len(logged(log)) == 10


def test_a_films_minutes_are_sent_as_one_watch(master, log, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_LENGTH", 50)
    assert replay(master, log, SAMPLES / "request-log") == (7, 2, False)
    assert [event.type for event in logged(log, Scale(0, 5, 1))] == ["watch"] + ["rating"] * 6


def test_kinds_and_shows_are_sent(master, log):
    replay(master, log, SAMPLES / "usage")
    events = logged(log, Scale(0, 10, 1))
    assert [(event.kind, event.show == event.movie_id) for event in events] == [(kind, True) for kind in "VVBBM"]


def test_as_of_dates_undated_rows(master, log, tmp_path):
    path = write(tmp_path / "r.csv", "user,movie,rating\n1,1,5\n1,1,3\n")
    replay(master, log, path, options=ReadOptions(as_of_ms=1000))
    assert [event.time_ms for event in logged(log)] == [1000, 1001]
