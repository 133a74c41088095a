"""What `FEATURE` has the rest of reelrank call."""

from collections import Counter
from functools import partial
from typing import Any

from sqlalchemy import Connection, select, update

from reelrank.db.tables import alerts, exclusions
from reelrank.feature import Erasure
from reelrank.features.abuse.anomalies import raise_anomaly
from reelrank.features.abuse.settings import DetectionSettings
from reelrank.features.abuse.stream_detector import StreamDetector
from reelrank.features.abuse.tables import anomalies
from reelrank.monitoring.alerts import alert_details
from reelrank.monitoring.runs import Run
from reelrank.runtime import Runtime


def monitor(runtime: Runtime, _: Run) -> object:
    """Only counts: the accounts belong in the alerts, where erasure looks for them."""
    return Counter(alert["kind"] for alert in runtime.run_command("monitor")["alerts"])


def stream_detector(runtime: Runtime) -> StreamDetector:
    report = partial(raise_anomaly, runtime.database, runtime.alerts)
    settings = runtime.settings.section(DetectionSettings)
    return StreamDetector(settings, runtime.master, runtime.store, runtime.log, report)


def export_user(runtime: Runtime, user_id: str) -> dict[str, Any]:
    """Each alert that names them, without the other accounts."""
    with runtime.database.reading() as connection:
        excluded = set(connection.scalars(select(exclusions.c.alert_key).where(exclusions.c.user_id == user_id)))
        named = _alerts_naming(connection, user_id)
    shown = "movie_id", "start_ms", "end_ms"
    found = [{"id": key, "excluded": key in excluded} | {name: held[name] for name in shown} for key, held in named]
    return {"alerts": found}


def erase_user(runtime: Runtime, user_id: str) -> Erasure:
    with runtime.database.transaction() as connection:
        named = _alerts_naming(connection, user_id)
        for key, _ in named:
            details = alert_details(connection, key, to_change=True)
            for name in details.keys() & {"user_ids", "spared"}:
                details[name] = [other for other in details[name] if other != user_id]
            connection.execute(update(alerts).where(alerts.c.key == key).values(details=details))
    return Erasure({"alerts": len(named)})


def _alerts_naming(connection: Connection, user_id: str) -> list[tuple[str, dict[str, Any]]]:
    query = select(alerts.c.key, alerts.c.details).join(anomalies, anomalies.c.alert_key == alerts.c.key)
    return [(key, details) for key, details in connection.execute(query) if user_id in details["user_ids"]]
