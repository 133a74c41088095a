"""Copies the event log into master data, by offsets."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import msgspec
import pyarrow as pa

from reelrank.domain.errors import InvalidEvent, ReelrankError
from reelrank.domain.events import TYPE_CODES, Ban, Event, Profile, decode_event, rejected_subject
from reelrank.domain.movies import by_path
from reelrank.domain.scale import Scale
from reelrank.domain.wording import counted
from reelrank.eventlog.base import EventLog, EventsLost, Extent, Offsets, Position, Record, distance, furthest
from reelrank.serving.schema.generation import applied_offsets
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.store.base import Store
from reelrank.warehouse.master.loads import LoadWriter, open_load
from reelrank.warehouse.master.manifest import Manifest
from reelrank.warehouse.master.master_data import MasterData

logger = logging.getLogger(__name__)

_COLUMNS = {
    "events": "user_id movie_id type steps time_ms received_ms kind show source position",
    "edits": "movie_id field value editor time_ms source position",
    "bans": "user_id banned time_ms source position",
    "profiles": "user_id changes time_ms source position",
    "rejects": "subject reason detail raw source position",
}
_TYPES = {"changes": pa.map_(pa.string(), pa.string())}  # Arrow infers the others


def archive_all(master: MasterData, store: Store, logs: Sequence[EventLog], *, accept_loss: bool = False) -> Position:
    """Archive the last of `logs`, after making sure that no vote stays behind in one that the home used before it."""
    *earlier_logs, log = logs
    log_id = log.extent().log_id
    for earlier_log in earlier_logs:
        archive_log(master, earlier_log, accept_loss=accept_loss)
    if (live := Generations(store).outline()) and (earlier := live.archived.log_id) != log_id:
        logger.warning("The log has changed from %s to %s, which is read from its start.", earlier, log_id)
        left_behind = distance(master.manifest().archived.get(earlier, {}), applied_offsets(store, live))
        if left_behind and not accept_loss:
            raise ReelrankError(
                f"EVENTS WOULD BE LOST: {left_behind:,} that are being served were never archived from {earlier}. "
                "If that log still exists, run `reelrank batch` on it first. If not, pass --accept-loss."
            )
    return archive_log(master, log, accept_loss=accept_loss)


def archive_log(master: MasterData, log: EventLog, *, accept_loss: bool = False) -> Position:
    """Archive all that is new, as one load. Returns how far master data now holds this log."""
    with open_load(master, "log") as writer:
        extent = log.extent()
        position = extent.end_position
        if has_unarchived(writer.manifest, extent):
            scale = writer.manifest.rating_scale
            add_records(writer, log, first_unarchived(writer.manifest, extent, accept_loss), extent.end, scale)
            load = writer.write(position)
            ratings = load.tallies.get("ratings")
            writer.commit(load, scale if ratings and ratings.accepted else None, position)
            for subject, tally in load.tallies.items():
                logger.info("Archived from the log, %s: %s", subject, tally)
    return position


def add_records(writer: LoadWriter, log: EventLog, start: Offsets, end: Offsets, scale: Scale) -> None:
    for records in log.read(start, end):
        rows = _decode(records, scale)
        tables = {name: _table(own, _COLUMNS[name]) for name, own in rows.items()}
        if "events" in rows:
            writer.add_events(tables["events"])
        if "edits" in rows:
            writer.add_edits(tables["edits"], len({row[-2:] for row in rows["edits"]}))
        for subject in rows.keys() & {"bans", "profiles"}:
            writer.add_users_rows(subject, tables[subject])
        if "rejects" in rows:
            writer.add_rejects(tables["rejects"])


def has_unarchived(manifest: Manifest, extent: Extent) -> bool:
    archived = manifest.archived.get(extent.log_id, {})
    return bool(distance(archived, extent.end) or distance(extent.end, archived))


def first_unarchived(manifest: Manifest, extent: Extent, accept_loss: bool, noun: str = "event") -> Offsets:
    archived = manifest.archived.get(extent.log_id, {})
    if lost := distance(archived, extent.start):
        if not accept_loss:
            raise EventsLost(lost, noun)
        logger.warning("Going on without up to %s that the log dropped unarchived.", counted(lost, noun))
    start = furthest(archived, extent.start)
    for partition, end in extent.end.items():
        if start[partition] > end:
            # Its offsets are being used a second time. Reading too much is harmless, and too little is not.
            logger.warning("Partition %d of the log is shorter than it was, so it is read from its start.", partition)
            start[partition] = extent.start[partition]
    return start


def _decode(records: Sequence[Record], scale: Scale) -> dict[str, list[tuple[object, ...]]]:
    rows: defaultdict[str, list[tuple[object, ...]]] = defaultdict(list)
    for record in records:
        origin = record.partition, record.offset
        try:
            event = decode_event(record.payload, record.logged_ms, scale)
        except InvalidEvent as fault:
            subject = rejected_subject(record.payload)
            rows["rejects"].append((subject, fault.reason.value, str(fault), record.excerpt(), *origin))
            continue
        if isinstance(event, Event):
            steps = None if event.rating is None else scale.steps(event.rating)
            what = event.user_id, event.movie_id, TYPE_CODES[event.type], steps
            rows["events"].append((*what, event.time_ms, event.received_ms, event.kind, event.show, *origin))
        elif isinstance(event, Ban):
            rows["bans"].append((event.user_id, event.banned, event.time_ms, *origin))
        elif isinstance(event, Profile):
            changes = [(name, msgspec.json.encode(value).decode()) for name, value in event.fields.items()]
            rows["profiles"].append((event.user_id, changes, event.time_ms, *origin))
        else:
            for name, value in by_path(event.fields).items():
                change = event.movie_id, name, msgspec.json.encode(value).decode(), event.editor
                rows["edits"].append((*change, event.time_ms, *origin))
    return rows


def _table(rows: list[tuple[object, ...]], columns: str) -> pa.Table:
    cells = zip(columns.split(), zip(*rows, strict=True), strict=True)
    return pa.table({name: pa.array(column, _TYPES.get(name)) for name, column in cells})
