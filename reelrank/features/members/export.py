"""All that is held on a user, as JSON values."""

from typing import Any

from sqlalchemy import select

from reelrank.batch.archive import archive_log
from reelrank.db.database import Database
from reelrank.db.tables import exclusions, lookups
from reelrank.domain.events import EventType
from reelrank.domain.times import format_timestamp
from reelrank.domain.votes import event_version
from reelrank.runtime import Runtime
from reelrank.warehouse.manifest import Manifest
from reelrank.warehouse.personal import rows_of_user
from reelrank.warehouse.schemas import TYPE_CODES

_TYPES = {code: event_type.value for event_type, code in TYPE_CODES.items()}

_WITHDRAWAL = TYPE_CODES[EventType.WITHDRAWAL]
_Row = dict[str, Any]


def export_user(runtime: Runtime, user_id: str) -> dict[str, Any]:
    """The log is archived first, so the newest events are in it."""
    master = runtime.master
    with runtime.master.reader_lock():
        archive_log(master, runtime.log)
        stored, rejects = (rows_of_user(master, table, user_id) for table in ("events", "quarantine"))
        manifest = master.manifest()
    stored.sort(key=lambda row: event_version(row["time_ms"], row["steps"] or 0, row["type"] == _WITHDRAWAL))
    events = [_event(row, manifest) for row in stored]
    latest = {event["movie_id"]: event for event in events if event["type"] != "watch"}
    return {
        "user_id": user_id,
        "ratings": [
            _only(event, "movie_id rating timestamp") for event in latest.values() if event["type"] == "rating"
        ],
        "watches": [_only(event, "movie_id timestamp") for event in events if event["type"] == "watch"],
        "events": events,
        "quarantined": [_only(row, "reason detail raw") | {"source": _source(row, manifest)} for row in rejects],
        **_from_database(runtime.database, user_id),
        **{name: held for feature in runtime.features for name, held in feature.export_user(runtime, user_id).items()},
    }


def _from_database(database: Database, user_id: str) -> dict[str, list[_Row]]:
    looked_up = select(lookups).where(lookups.c.subject == "user", lookups.c.subject_id == user_id)
    excluded = select(exclusions).where(exclusions.c.user_id == user_id)
    return {
        "lookups": [_only(row._asdict(), "step outcome fields") for row in database.query(looked_up)],
        "exclusions": [
            {"start": format_timestamp(row.start_ms), "end": format_timestamp(row.end_ms)}
            for row in database.query(excluded)
        ],
    }


def _event(row: _Row, manifest: Manifest) -> _Row:
    rating = None if row["steps"] is None else manifest.rating_scale.ratings[row["steps"]]
    what = {
        "type": _TYPES[row["type"]],
        "movie_id": row["movie_id"],
        "rating": rating,
        "timestamp": format_timestamp(row["time_ms"]),
    }
    origin = {"received": format_timestamp(row["received_ms"]), "source": _source(row, manifest)}
    return what | _only(row, "kind show") | origin


def _source(row: _Row, manifest: Manifest) -> str:
    load = next((load for load in manifest.loads if load.number == row["load"]), None)
    return load.sources[row["source"]].name if load and load.sources else "live"


def _only(row: _Row, names: str) -> _Row:
    return {name: row[name] for name in names.split()}
