"""Forgetting what a service said about movies, where its terms limit how long that may be kept."""

from sqlalchemy import delete

from reelrank.db.tables import lookups
from reelrank.ops.undo import undo_load
from reelrank.warehouse.master.master_data import MasterData


def expire_movie_lookups(master: MasterData, before_ms: int) -> int:
    """Call under the batch lock. The next `enrich` asks again. Returns how many answers went."""
    answers = delete(lookups).where(lookups.c.subject == "movie", lookups.c.updated_ms < before_ms)
    removed = master.database.execute(answers)  # first, or `enrich` would load them again
    for load in master.manifest().loads:
        if load.origin == "lookups" and load.loaded_ms < before_ms:
            undo_load(master, load.id, keeps_scale=True)
    return removed
