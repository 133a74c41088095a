import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.parser import text_string_to_metric_families

from reelrank.domain.times import DAY_MS
from reelrank.features.dashboard.request_counts import RequestCounter, RequestTotals, quantile_seconds
from reelrank.features.dashboard.samples import SPANS, History, Point, Sample
from tests.webapp.helpers import rating, ruin, serving


def scraped(response):
    families = text_string_to_metric_families(response.text)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def test_counts_are_exact_across_workers_and_restarts(published, settings):
    for times in 1, 2:
        with serving(settings, "--workers", "2") as (_, address), ThreadPoolExecutor(8) as pool:
            assert all(pool.map(requests.get, [f"{address}/api/genres"] * 100))
            found = scraped(requests.get(f"{address}/metrics"))
        assert found["reelrank_http_requests_total", "GET", "/api/genres", "200"] == 100 * times
        assert found["reelrank_http_request_duration_seconds_count", "/api/genres"] == 100 * times
    assert len(list((settings.home / "web" / "metrics").glob("*.counts"))) <= 2


def test_each_counter_has_a_file_of_its_own_and_a_damaged_one_starts_again(runtime, settings):
    home = runtime.home
    counters = [RequestCounter(home), RequestCounter(home)]
    for number in 0, 1:
        counters[number].add("/", "GET", "200", 0.25)
    assert (RequestTotals(home).requests, RequestTotals(home).seconds) == ({("/", "GET", "200"): 2}, {"/": 0.5})
    counters.clear()
    gc.collect()
    (settings.home / "web" / "metrics" / "0.counts").write_bytes(b"\x7f" * 100)
    assert RequestTotals(home).requests.total() == 1
    RequestCounter(home).add("/", "GET", "200", 99)
    assert (RequestTotals(home).requests.total(), RequestTotals(home).buckets["/"][-1]) == (2, 1)


def test_why_the_multiprocess_mode_of_prometheus_client_is_not_used(tmp_path):
    """If this fails, the library may have become fit to replace `request_counts`."""
    worker = """
import os
from prometheus_client import Counter, Histogram, multiprocess

Counter("requests", "").inc()
Histogram("seconds", "").observe(1)
multiprocess.mark_process_dead(os.getpid())
"""
    environment = os.environ | {"PROMETHEUS_MULTIPROC_DIR": str(tmp_path)}
    for starts in 1, 2:
        subprocess.run([sys.executable, "-c", worker], env=environment, check=True)
        assert len(list(tmp_path.iterdir())) == 2 * starts
    min(tmp_path.iterdir()).write_bytes(b"\x7f" * 100)
    with pytest.raises(RuntimeError, match="corrupted"):
        MultiProcessCollector(None, tmp_path).collect()


def test_no_visitor_can_add_labels(client):
    for number in range(3):
        client.get(f"/api/movies/none-{number}")
        client.open(f"/nowhere/{number}", method=f"ODD{number}")
    found = scraped(client.get("/metrics"))
    assert {key[1:]: count for key, count in found.items() if key[0] == "reelrank_http_requests_total"} == {
        ("GET", "/api/movies/<id:movie_id>", "404"): 3,
        ("other", "unmatched", "404"): 3,
    }


def test_lag_and_freshness_follow_the_stream(client, published, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("reelrank.eventlog.embedded.now_ms", lambda: 1_000_000)
        client.post("/api/ratings", json=rating())
    client.post("/api/ratings", json=rating(movie_id="2"))
    monkeypatch.setattr("reelrank.monitoring.stream_state.now_ms", lambda: 1_007_000)
    names = "reelrank_events_total", "reelrank_stream_lag_events", "reelrank_stream_staleness_seconds"
    assert [scraped(client.get("/metrics"))[name,] for name in names] == [2, 2, 7]
    published.drain()
    assert [scraped(client.get("/metrics"))[name,] for name in names] == [2, 0, 0]


def test_a_part_that_is_down_is_a_metric_and_a_banner(client, settings):
    client.get("/metrics")
    ruin(settings.home / "log")
    found = scraped(client.get("/metrics"))
    assert [found["reelrank_part_up", part] for part in ("log", "store", "database")] == [0, 1, 1]
    assert "Cannot reach the log" in client.get("/dashboard").text


def test_quantiles_are_interpolated():
    assert quantile_seconds([50, 50, *[0] * 13], 0.75) == pytest.approx(0.00075)
    assert (quantile_seconds([0] * 15, 0.5), quantile_seconds([*[0] * 14, 1], 0.5)) == (None, 10)


def sample(seconds, events, lag=0, requests=0):
    return Sample(seconds * 1000, events, lag, lag / 10, 0, [requests, *[0] * 14])


def test_history_gives_rates_and_keeps_gaps_resets_and_peaks(runtime):
    history = History(runtime.home)
    for one in sample(0, 0), sample(10, 50, 0, 20), sample(20, 5), sample(300, 5, 70), sample(310, 295):
        history.add(one)
    first, reset, gap, _ = history.points("hour", 310_000)
    assert (first.event_rate, first.request_rate, first.p50_ms) == (5, 2, 0.25)
    assert (reset.event_rate, reset.request_rate, reset.p50_ms, gap) == (None, None, None, Point(300_000))
    assert history.points("day", 310_000) == history.points("hour", 310_000)
    history.add(sample(7200, 295))  # the fine samples are now too old to keep
    assert history.points("day", 7_200_000)[0][:4] == (310_000, 1, 70, 7)


def test_history_does_not_grow(runtime):
    history = History(runtime.home)
    for hour in range(400):
        history.add(sample(3600 * hour, hour))
    assert [len(history.points(span, 0)) for span in SPANS] == [1, DAY_MS // 3_600_000, 336]
