"""All that is held on a user, as JSON values."""

from collections import defaultdict
from itertools import product
from typing import Any

import msgspec
from sqlalchemy import select

from reelrank.batch.archive import archive_log
from reelrank.db.database import Database
from reelrank.db.tables import lookups
from reelrank.domain.events import TYPES
from reelrank.domain.times import format_timestamp
from reelrank.monitoring.exclusions import exclusions_of
from reelrank.runtime import Runtime
from reelrank.warehouse.master.earlier_merges import recover_merges
from reelrank.warehouse.master.manifest import Manifest
from reelrank.warehouse.master.merged_events import versioned
from reelrank.warehouse.master.schemas import PROFILE_FIELDS
from reelrank.warehouse.master.user_data import current_tags, events_of_user, rows_of_user

_Row = dict[str, Any]


def archive_logs(runtime: Runtime) -> None:
    recover_merges(runtime.master, runtime.log)
    archive_log(runtime.master, runtime.log)
    for feature in runtime.features:
        feature.archive(runtime, False)


def export_user(runtime: Runtime, user_id: str) -> dict[str, Any]:
    """It only reads. Call `archive_logs` first, so that the newest events are in it."""
    earlier_ids, held = runtime.master.merges.earlier_ids(user_id), defaultdict[str, list[object]](list)
    for feature, one in product(runtime.features, [user_id, *earlier_ids]):
        for name, rows in feature.export_user(runtime, one).items():
            held[name] += rows
    return _of_core(runtime, user_id) | held | {"merged_users": [_of_core(runtime, one) for one in earlier_ids]}


def _of_core(runtime: Runtime, user_id: str) -> dict[str, Any]:
    master = runtime.master
    with runtime.master.reader_lock():
        stored, tables = events_of_user(master, user_id), ("user_tags", "user_bans", "user_profiles", "quarantine")
        tags, bans, profiles, rejects = (rows_of_user(master, table, user_id) for table in tables)
        manifest = master.manifest()
    stored.sort(key=lambda row: versioned(row)[1])
    events = [_event(row, manifest) for row in stored]
    winners = {(row["type"] // 2, row["movie_id"]): event for row, event in zip(stored, events, strict=True)}

    def current(event_type: str, names: str = "movie_id timestamp") -> list[_Row]:
        return [_only(event, names) for event in winners.values() if event["type"] == event_type]

    return {
        "user_id": user_id,
        "ratings": current("rating", "movie_id rating timestamp"),
        "watches": _not_deleted(events),
        "watchlist": current("watchlist"),
        "dismissed": current("dismiss"),
        "tags": [_only(row, "movie_id tag") | _dated(row) for row in current_tags(tags)],
        "bans": [_only(row, "banned") | _dated(row) for row in sorted(bans, key=lambda row: row["time_ms"])],
        "profiles": [_profile(row) | {"source": _source(row, manifest)} for row in profiles],
        "events": events,
        "quarantined": [_only(row, "reason detail raw") | {"source": _source(row, manifest)} for row in rejects],
        **_from_database(runtime.database, user_id),
    }


def _from_database(database: Database, user_id: str) -> dict[str, list[_Row]]:
    looked_up = select(lookups).where(lookups.c.subject == "user", lookups.c.subject_id == user_id)
    return {
        "lookups": [_only(row._asdict(), "step outcome fields") for row in database.query(looked_up)],
        "exclusions": [
            {"start": format_timestamp(row.start_ms), "end": format_timestamp(row.end_ms)}
            for row in exclusions_of(database, user_id)
        ],
    }


def _event(row: _Row, manifest: Manifest) -> _Row:
    rating = None if row["steps"] is None else manifest.rating_scale.ratings[row["steps"]]
    what = {"type": TYPES[row["type"]].value, "movie_id": row["movie_id"], "rating": rating}
    origin = {"received": format_timestamp(row["received_ms"]), "source": _source(row, manifest)}
    return what | _dated(row) | _only(row, "kind show") | origin


def _not_deleted(events: list[_Row]) -> list[_Row]:
    deleted_at = {event["movie_id"]: place for place, event in enumerate(events) if event["type"] == "unwatch"}
    return [
        _only(event, "movie_id timestamp")
        for place, event in enumerate(events)
        if event["type"] == "watch" and place > deleted_at.get(event["movie_id"], -1)
    ]


def _profile(row: _Row) -> _Row:
    if row["changes"]:
        return {"changes": {name: msgspec.json.decode(value) for name, value in row["changes"]}} | _dated(row)
    return {name: row[name] for name in PROFILE_FIELDS} | {"other": dict(row["other"] or ())}


def _dated(row: _Row) -> _Row:
    return {"timestamp": format_timestamp(row["time_ms"])}


def _source(row: _Row, manifest: Manifest) -> str:
    load = next((load for load in manifest.loads if load.number == row["load"]), None)
    return load.sources[row["source"]].name if load and load.sources else "live"


def _only(row: _Row, names: str) -> _Row:
    return {name: row[name] for name in names.split()}
