"""Which home a warehouse belongs to.

Only that home's manifest says which of the files count, so any other would take them for leftovers and delete them.
"""

from reelrank.domain.errors import ReelrankError
from reelrank.warehouse.manifest import Manifest
from reelrank.warehouse.storage import Storage

_OWNER_FILE = "_owner"


def claim_warehouse(storage: Storage, manifest: Manifest, home_id: str, *, take_over: bool = False) -> None:
    """Raises unless it is this home's, or can become so: it is empty, or the manifest names files of it."""
    if (owner := storage.read_text(_OWNER_FILE)) == home_id:
        return
    stored = storage.segments()
    if stored and stored.isdisjoint([*manifest.discarded, *(load.segment for load in manifest.loads)]):
        remedy = "Run this command from there, or give this home a REELRANK_WAREHOUSE of its own."
    elif owner and not take_over:
        remedy = "Run this command from there. If this home replaces it, run `reelrank batch --take-over` once."
    else:
        storage.write_text(_OWNER_FILE, home_id)
        return
    raise ReelrankError(f"The warehouse {storage.uri} belongs to another home, so nothing was changed.\n{remedy}")
