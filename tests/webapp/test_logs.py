"""The log is for programs to read, and holds no secret."""

import json
import logging
import os
import subprocess
import sys

import pytest
import requests

from reelrank.webapp.auth.api_keys import create_key
from tests.webapp.helpers import serve_command

AS_JSON = {"REELRANK_LOG_FORMAT": "json"}


def test_every_line_is_json_and_each_request_has_one_without_secrets(settings, published):
    key, own_key = create_key(published.runtime.database, "shop", "write"), "a-short-key"
    (settings.home / "reelrank.toml").write_text(f'log_format = "json"\naccess_log = true\napi_key = "{own_key}"')
    command = serve_command(settings, "--port", "0", "--workers", "1")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process, requests.Session() as browser:
        try:
            site = json.loads(process.stderr.readline())["message"].split()[-1]
            signed = browser.post(f"{site}/api/users/ann/sign-in", headers={"Authorization": f"Bearer {key}"})
            link = signed.json()["url"]
            answers = [signed, browser.get(link, allow_redirects=False)]
            secrets = [key, own_key, link.partition("token=")[2], *browser.cookies.values()]
            for secret in secrets:
                headers = {"Referer": link, "X-Request-ID": secret, "User-Agent": secret}
                answers += [browser.get(f"{site}/api/movies/{secret}?key={secret}", headers=headers)]
            answers += [browser.get(link.replace("?", "%3F")), browser.get(f"{site}/a%0Ab")]
        finally:
            process.terminate()
        log = process.stderr.read()
    assert len(secrets) == 4
    assert [secret for secret in secrets if secret[:10] in log or secret[-10:] in log] == []
    lines = [line for line in map(json.loads, log.splitlines()) if line["logger"] == "reelrank.access"]
    assert [(line["request_id"], line["status"]) for line in lines] == [
        (answer.headers["X-Request-ID"], answer.status_code) for answer in answers
    ]
    first = {"level": "INFO", "method": "POST", "path": "/api/users/ann/sign-in", "caller": "shop"}
    assert first.items() <= lines[0].items()
    assert {"time", "duration_ms", "bytes", "client"} <= lines[0].keys()


@pytest.mark.parametrize(
    ("given", "is_taken"),
    [
        ("0b1e7a52-6c1f-4c1e-9f0a-3d2c5e8b7a10", True),
        ("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", True),
        ("", False),
        ("two words", False),
        ('"><script>', False),
        ("a" * 129, False),
    ],
)
def test_a_clients_own_id_is_taken_only_if_harmless(client, given, is_taken):
    answered = client.get("/nowhere", headers={"X-Request-ID": given}).headers["X-Request-ID"]
    assert answered
    assert (answered == given) == is_taken


def test_a_failure_is_logged_with_its_id_and_without_the_paths_secret(client, published, monkeypatch, caplog):
    key = create_key(published.runtime.database, "shop", "read")
    monkeypatch.setattr("reelrank.webapp.api.movies.live_view", lambda: 1 / 0)
    with caplog.at_level(logging.INFO):
        answer = client.get(f"/api/movies/{key}")
    assert caplog.messages == [f"GET /api/movies/REDACTED failed ({answer.headers['X-Request-ID']})"]
    assert "ZeroDivisionError" in caplog.text


def test_children_and_failures_write_json_too(settings):
    script = """if True:
        import os, warnings
        from reelrank.system import logs, supervisor
        logs.start_logging("json")
        warnings.warn("careful")
        with supervisor.Supervisor(os.environ) as children:
            children.start("--version")
            try:
                children.run("ingest", "absent.csv")
            finally:
                while children.reap("--version") is None:
                    os.sched_yield()
    """
    environment = os.environ | AS_JSON | {"REELRANK_HOME": str(settings.home)}
    log = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True).stderr
    lines = {line["level"]: line for line in map(json.loads, log.splitlines())}
    assert "careful" in lines["WARNING"]["message"]
    assert "version" in lines["INFO"]["message"]
    assert lines["ERROR"]["message"].startswith("Error: There is no file or folder absent.csv")
    assert "CommandFailed: There is no file or folder absent.csv" in lines["CRITICAL"]["traceback"]
