"""All that is held on a user, as JSON values."""

from contextlib import closing
from typing import Any

from sqlalchemy import select

from reelrank.batch.archive import archive_log
from reelrank.db.database import Database
from reelrank.db.tables import exclusions, lookups
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import format_timestamp
from reelrank.eventlog.connect import open_log
from reelrank.features.recommend.impression_archive import archive_served, export_served
from reelrank.features.reviews.personal import export_reviews
from reelrank.monitoring.alert_list import alerts_naming
from reelrank.settings import Settings
from reelrank.warehouse.manifest import Manifest
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.personal import rows_of_user
from reelrank.warehouse.schemas import TYPE_CODES

_TYPES = {code: event_type.value for event_type, code in TYPE_CODES.items()}

_Row = dict[str, Any]


def export_user(settings: Settings, user_id: str) -> dict[str, Any]:
    """Both logs are archived first, so the newest events are in it."""
    master, database = MasterData(settings), Database(settings)
    with master.home.reader_lock():
        with closing(open_log(settings)) as log:
            archive_log(master, log)
        archive_served(settings)
        stored, rejects = (rows_of_user(master, table, user_id) for table in ("events", "quarantine"))
        manifest, served = master.manifest(), export_served(settings, user_id)
    # In this order the last vote on a movie is the one that counts.
    stored.sort(key=lambda row: (row["time_ms"], row["type"], row["steps"] or 0))
    events = [_event(row, manifest) for row in stored]
    latest = {event["movie_id"]: event for event in events if event["type"] != "watch"}
    reviewing = export_reviews(settings, user_id)
    return {
        "user_id": user_id,
        "ratings": [
            _only(event, "movie_id rating timestamp") for event in latest.values() if event["type"] == "rating"
        ],
        "watches": [_only(event, "movie_id timestamp") for event in events if event["type"] == "watch"],
        "events": events,
        "served_lists": [_only(row, "model movie_ids experiment arm") | _timed(row["time_ms"]) for row in served],
        "quarantined": [_only(row, "reason detail raw") | {"source": _source(row, manifest)} for row in rejects],
        "quarantined_reviews": reviewing.pop("quarantined"),
        **reviewing,
        **_from_database(database, user_id),
    }


def _from_database(database: Database, user_id: str) -> dict[str, list[_Row]]:
    looked_up = select(lookups).where(lookups.c.subject == "user", lookups.c.subject_id == user_id)
    excluded = select(exclusions).where(exclusions.c.user_id == user_id)
    return {
        "lookups": [_only(row._asdict(), "step outcome fields") for row in database.query(looked_up)],
        "alerts": alerts_naming(database, user_id),
        "exclusions": [
            {"start": format_timestamp(row.start_ms), "end": format_timestamp(row.end_ms)}
            for row in database.query(excluded)
        ],
    }


def _event(row: _Row, manifest: Manifest) -> _Row:
    rating = None if row["steps"] is None else (manifest.scale or HALF_STARS).ratings[row["steps"]]
    what = {"type": _TYPES[row["type"]], "movie_id": row["movie_id"], "rating": rating, **_timed(row["time_ms"])}
    origin = {"received": format_timestamp(row["received_ms"]), "source": _source(row, manifest)}
    return what | _only(row, "kind show") | origin


def _source(row: _Row, manifest: Manifest) -> str:
    load = next((load for load in manifest.loads if load.number == row["load"]), None)
    return load.sources[row["source"]].name if load and load.sources else "live"


def _timed(time_ms: int) -> _Row:
    return {"timestamp": format_timestamp(time_ms)}


def _only(row: _Row, names: str) -> _Row:
    return {name: row[name] for name in names.split()}
