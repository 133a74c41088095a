"""Undoing a load, with all that hangs on it outside master data."""

from contextlib import closing, suppress

from sqlalchemy import delete

from reelrank.db.database import Database
from reelrank.db.tables.operations import mended_rows
from reelrank.domain.errors import InvalidEvent
from reelrank.domain.events import EventType, decode_event
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.settings import Settings
from reelrank.eventlog.base import furthest
from reelrank.eventlog.connect import open_log
from reelrank.monitoring.runs import recorded_run
from reelrank.warehouse.manifest import Load, Manifest
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.undo import undo_load


def take_back(settings: Settings, load_id: str) -> Load:
    master, database = MasterData(settings), Database(settings)
    with master.home.batch_lock(), recorded_run(database, "undo", load=load_id):
        load = undo_load(master, load_id, log_has_ratings=_has_unarchived_ratings(settings, master.manifest()))
        with database.transaction() as connection:  # the rows that it mended are in quarantine again
            connection.execute(delete(mended_rows).where(mended_rows.c.load_id == load.id))
    return load


def _has_unarchived_ratings(settings: Settings, manifest: Manifest) -> bool:
    with closing(open_log(settings)) as log:
        extent = log.extent()
        for records in log.read(furthest(manifest.archived.get(extent.log_id, {}), extent.start), extent.end):
            for record in records:
                with suppress(InvalidEvent):
                    event = decode_event(record.payload, record.logged_ms, manifest.scale or HALF_STARS)
                    if event.type is EventType.RATING:
                        return True
    return False
