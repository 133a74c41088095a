"""What `FEATURE` has the rest of reelrank call."""

from reelrank.feature import Erasure
from reelrank.features.export import EXPORTS_FOLDER
from reelrank.runtime import Runtime


def purge_user(runtime: Runtime, _: str) -> Erasure:
    runtime.master.shared_folder(EXPORTS_FOLDER).clear()  # the next export writes them anew
    elsewhere = ["Another host keeps its copies of earlier exports until it next runs a job."]
    return Erasure({}, elsewhere if runtime.database.is_shared else [])
