"""The files of prometheus/, in a real Prometheus."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import quote

import pytest

from reelrank.system.network import free_port
from tests.support.processes import request
from tests.support.servers import require_program, with_exports
from tests.support.waiting import wait_until
from tests.support.web_app import served_here
from tests.support.wheel import ROOT

pytestmark = pytest.mark.cluster

RULES = ROOT / "prometheus" / "alert-rules.yml"


def promtool(*arguments, **options):
    require_program("promtool", "the alert rules")
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


@contextmanager
def prometheus(folder, port, key):
    """With the shipped files, but quicker, and with the key that they say how to give. Yields a function to query."""
    require_program("prometheus", "a scrape")
    config = shutil.copytree(RULES.parent, folder) / "prometheus.yml"
    (folder / "key").write_text(key)
    text = config.read_text().replace("15s", "1s").replace(":8000", f":{port}")
    config.write_text(re.sub(r"# (authorization|  credentials)", r"\1", text).replace("/etc/prometheus/reelrank.", ""))
    address = f"127.0.0.1:{free_port()}"

    def query(expression):
        with suppress(OSError):
            status, answer = request(f"http://{address}/api/v1/query?query={quote(expression)}")
            return answer["data"]["result"] if status == 200 else []
        return []

    flags = f"--config.file={config}", f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"
    with subprocess.Popen(["prometheus", *flags]) as server:
        try:
            yield query
        finally:
            server.kill()


def test_prometheus_scrapes_a_keyed_site_and_its_rules_notice_what_is_wrong(published, lease, settings, tmp_path):
    keyed = with_exports(settings, {}, api_key="secret", alert_free_mb=10**12)
    with served_here(keyed) as served, prometheus(tmp_path / "prometheus", served.port, "secret") as query:

        def alerts():
            return {(one["metric"]["alertname"], one["metric"]["alertstate"]) for one in query("ALERTS")}

        wait_until(lambda: alerts() == {("ReelrankDiskLow", "firing")}, "the alert of the disk, and no other")
        published.send(("ann", "1", 4.0))
        lease.release()
        wait_until(lambda: ("ReelrankStreamStopped", "pending") in alerts(), "the alert of the stream")
        wait_until(lambda: query("reelrank_stream_lag_events == 1"), "the lag")
        used = set(re.findall(r"reelrank_\w+", RULES.read_text()))
        assert [name for name in used if not query(name)] == []


def test_promtool_accepts_the_files_and_the_metrics(client):
    promtool("check", "config", RULES.with_name("prometheus.yml"))
    promtool("check", "rules", RULES)
    client.get("/api/genres")
    promtool("check", "metrics", input=client.get("/metrics").text)


def test_each_rule_fires_on_its_fault_and_none_on_a_sound_site(tmp_path):
    requests, buckets = "reelrank_http_requests_total", "reelrank_http_request_duration_seconds_bucket"
    sound = {
        'up{job="reelrank"}': "1+0x30",
        'reelrank_part_up{part="log"}': "1+0x30",
        "reelrank_stream_up": "1+0x30",
        'reelrank_problem{kind="batch_needed",severity="notice"}': "1+0x30",
        "reelrank_generation_built_timestamp_seconds": "0+0x30",
        f'{requests}{{status="200"}}': "0+100x30",
        f'{requests}{{status="503"}}': "0+1x30",
        f'{buckets}{{le="1.0"}}': "0+99x30",
        f'{buckets}{{le="2.5"}}': "0+100x30",
        f'{buckets}{{le="+Inf"}}': "0+100x30",
    }
    faults = {
        "Unreachable": {'up{job="reelrank"}': "0+0x30"},
        "PartDown": {'reelrank_part_up{part="log"}': "0+0x30"},
        "StreamStopped": {"reelrank_stream_up": "0+0x30"},
        "DiskFull": {'reelrank_problem{kind="disk_full",severity="critical"}': "1+0x30"},
        "DiskLow": {'reelrank_problem{kind="disk_low",severity="warning"}': "1+0x30"},
        "NeedsAttention": {'reelrank_problem{kind="run_failed",severity="warning"}': "1+0x30"},
        "NoRecentBatch": {"reelrank_generation_built_timestamp_seconds": "-200000+0x30"},
        "ServerErrors": {f'{requests}{{status="503"}}': "0+20x30"},
        "SlowRequests": {f'{buckets}{{le="1.0"}}': "0+50x30"},
    }
    assert list(faults) == re.findall(r"alert: Reelrank(\w+)", RULES.read_text())

    def case(changes, *firing):
        samples = [{"labels": f'{{alertname="Reelrank{name}"}}', "value": 1} for name in firing]
        question = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "20m"}
        series = [{"series": name, "values": values} for name, values in (sound | changes).items()]
        return {"interval": "1m", "input_series": series, "promql_expr_test": [question | {"exp_samples": samples}]}

    cases = [case({}), *(case(changes, name) for name, changes in faults.items())]
    (file := tmp_path / "cases.json").write_text(json.dumps({"rule_files": [str(RULES)], "tests": cases}))
    promtool("test", "rules", file)
