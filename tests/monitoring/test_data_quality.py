import email
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import trustme
from aiosmtpd.controller import Controller

from reelrank.app import load_settings
from reelrank.data_prep.load.recorded_ingest import recorded_ingest
from reelrank.domain.errors import ReelrankError
from reelrank.domain.tally import Tally
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.runs import close_abandoned, recent_runs, recorded_run
from reelrank.speed import statistics
from reelrank.speed.statistics import StreamStatistics
from reelrank.system.network import free_port


@pytest.fixture
def webhook():
    received = SimpleNamespace(alerts=[], status=200)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if received.status == 200:
                received.alerts.append(body)
            self.send_response(received.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        received.url = f"http://127.0.0.1:{server.server_port}/hook"
        yield received
        server.shutdown()


@pytest.fixture
def settings(tmp_path, webhook):
    return load_settings(home=tmp_path / "home", buckets=2, alert_webhook=webhook.url)


def ratings_file(path, ratings, users=None):
    rows = (f"{user},1,{rating},1600000000\n" for user, rating in zip(users or range(999), ratings, strict=False))
    path.write_text("userId,movieId,rating,timestamp\n" + "".join(rows))
    return path


def test_each_ingest_is_recorded_and_only_poor_ones_raise_an_alert(runtime, webhook, tmp_path):
    recorded_ingest(runtime, [ratings_file(tmp_path / "good.csv", [4] * 19 + ["x"])])
    assert webhook.alerts == []
    recorded_ingest(runtime, [ratings_file(tmp_path / "bad.csv", [3] * 8 + ["x", 4.25])])
    recorded_ingest(runtime, [ratings_file(tmp_path / "repeats.csv", [2] * 4, users="aabc")])
    with pytest.raises(ReelrankError):
        recorded_ingest(runtime, [ratings_file(tmp_path / "hopeless.csv", ["x"] * 3)])

    assert [alert["message"].partition(" (2")[0].partition(" were")[0] for alert in webhook.alerts] == [
        "bad.csv: 2 of 10 ratings",
        "repeats.csv: 1 of 4 ratings",
        "Nothing was loaded from hopeless.csv.",
    ]
    refused, _, bad, _ = recent_runs(runtime.database, "ingest")
    assert (refused.status, "is refused" in refused.details["error"]) == ("failed", True)
    assert bad.details["rows"] == {
        "ratings": {
            "read": 10,
            "accepted": 8,
            "duplicates": 0,
            "rejected": 2,
            "reasons": {"bad_rating": 1, "rating_off_scale": 1},
        }
    }


def test_the_stream_is_judged_in_windows_and_a_lasting_fault_alerts_once(runtime, webhook, monkeypatch):
    monkeypatch.setattr(statistics, "SAVE_SECONDS", 0)
    monkeypatch.setattr(statistics, "now_ms", lambda: 0)
    stream, alert_counts = StreamStatistics(runtime.database, runtime.alerts), []
    with stream:
        stream.begin_spell()
        for tally in Tally(2, 1), Tally(1000), Tally(10, 0, {"malformed": 10}), Tally(0, 0, {"malformed": 50}):
            stream.add(tally)
            stream.save_if_due()
            alert_counts.append(len(webhook.alerts))
    assert alert_counts == [0, 0, 1, 1]
    assert recent_runs(runtime.database)[0].details["rows"]["events"]["reasons"] == {"malformed": 60}


def test_a_channel_that_is_down_gets_the_alert_later_and_the_others_only_once(runtime, webhook):
    mails = []

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            mails.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content)))
            return "250 OK"

    mail_server = Controller(Mailbox(), "127.0.0.1", free_port(), server_hostname="localhost")
    mailing = {"alert_email_to": "a@example.org, b@example.org", "smtp_url": f"smtp://127.0.0.1:{mail_server.port}"}
    settings = load_settings(**runtime.settings.model_dump() | mailing)
    alerts = Alerts(runtime.database, settings, settings.prefix)
    message = "x.csv\r\nBcc: c@example.org <!channel>"

    webhook.status = 500
    alerts.raise_once("key", "test", message)
    webhook.status = 200
    alerts.send_unsent()
    assert (len(webhook.alerts), mails) == (1, [])
    mail_server.start()
    try:
        alerts.raise_once("key", "test", message)
        alerts.send_unsent()
        alerts.send_unsent()
    finally:
        mail_server.stop()

    [alert], [(recipients, mail)] = webhook.alerts, mails
    assert (alert["message"], "<" in alert["text"]) == (message, False)
    assert (recipients, mail["Bcc"]) == (["a@example.org", "b@example.org"], None)


def test_an_alert_that_the_webhook_refuses_holds_up_no_other(runtime, webhook):
    webhook.status = 400
    runtime.alerts.raise_once("refused", "test", "Too odd.")
    webhook.status = 200
    runtime.alerts.raise_once("attack", "boosting", "Two accounts.", user_ids=["ann", "bob"], movie_id="1")
    assert [(alert["id"], alert["details"]) for alert in webhook.alerts] == [
        ("attack", {"movie_id": "1", "accounts": 2})
    ]


@pytest.mark.parametrize(("scheme", "option"), [("smtps", "ssl_context"), ("smtp", "tls_context")])
def test_mail_is_encrypted_and_a_refused_recipient_is_logged(runtime, tmp_path, monkeypatch, caplog, scheme, option):
    mails = []

    class Mailbox:
        async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
            if address.startswith("gone"):
                return "550 No such user"
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            mails.append((envelope.rcpt_tos, bool(server.transport.get_extra_info("ssl_object"))))
            return "250 OK"

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setattr("reelrank.monitoring.channels.is_loopback", lambda _: False)
    server = Controller(Mailbox(), "127.0.0.1", free_port(), server_hostname="127.0.0.1", **{option: context})
    settings = load_settings(
        alert_email_to="a@example.org, gone@example.org", smtp_url=f"{scheme}://127.0.0.1:{server.port}"
    )
    server.start()
    try:
        Alerts(runtime.database, settings, "site").raise_once("key", "test", "Look.")
    finally:
        server.stop()
    assert mails == [(["a@example.org"], True)]
    assert "refused an alert for gone@example.org" in caplog.text


def test_a_run_whose_process_was_killed_is_closed_by_the_next(runtime):
    database = runtime.database
    killed = recorded_run(database, "batch")
    killed.__enter__()
    assert recent_runs(database)[0].status == "running"
    close_abandoned(database, "batch")
    assert recent_runs(database)[0].status == "interrupted"
