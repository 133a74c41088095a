"""Taking a load back."""

from msgspec.structs import replace
from sqlalchemy import delete

from reelrank.db.database import Database
from reelrank.db.tables import retried_rows
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog
from reelrank.monitoring.runs import recorded_run
from reelrank.ops.undo_merged import take_back_copies
from reelrank.warehouse.master.compaction import merge, with_merged
from reelrank.warehouse.master.draft import open_draft
from reelrank.warehouse.master.manifest import Load, Manifest, UndoneLoad
from reelrank.warehouse.master.master_data import MasterData


def take_back(master: MasterData, database: Database, log: EventLog, load_id: str) -> Load:
    with master.batch_lock(), master.merge_lock(), recorded_run(database, "undo", load=load_id):
        take_back_copies(master, log, find_load(master.manifest(), load_id))
        has_ratings = any(event.rating is not None for event in master.manifest().unarchived_events(log))
        load = undo_load(master, load_id, keeps_scale=has_ratings)
        # The rows that it corrected are in quarantine again.
        database.execute(delete(retried_rows).where(retried_rows.c.load_id == load.id))
    return load


def find_load(manifest: Manifest, load_id: str) -> Load:
    found = next((load for load in reversed(manifest.loads) if load.id == load_id.strip().lower()), None)
    if found is None:
        raise ReelrankError(f"This home has no load {load_id!r}. See `reelrank loads list`.")
    if found.origin == "log":
        raise ReelrankError(f"Load {found.id} holds live events, which are not undone. Withdraw or exclude them.")
    return found


def undo_load(master: MasterData, load_id: str, *, keeps_scale: bool) -> Load:
    """One manifest write takes it back. Its files stay until the next batch, since the Hive tables name them."""
    with open_draft(master) as draft:
        load = find_load(draft.manifest, load_id)
        sharing = [other for other in draft.manifest.loads if other.segment == load.segment]
        others = merge(master, sharing, draft.segment, leaving_out=load) if len(sharing) > 1 else []

        def without_load(manifest: Manifest) -> Manifest:
            manifest = with_merged(manifest, others)
            manifest = manifest.with_loads([other for other in manifest.loads if other.number != load.number])
            has_ratings = keeps_scale or any(map(_has_ratings, manifest.loads))
            undone = [*manifest.undone, UndoneLoad(load.id, load.number, now_ms())]
            return replace(manifest, scale=manifest.scale if has_ratings else None, undone=undone)

        draft.commit(without_load)
    return load


def _has_ratings(load: Load) -> bool:
    ratings = load.tallies.get("ratings")
    return ratings is not None and ratings.read > ratings.rejected
