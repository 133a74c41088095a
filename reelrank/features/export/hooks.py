"""What `FEATURE` has the rest of reelrank call."""

import shutil

from reelrank.feature import Erasure
from reelrank.features.export.layout import EXPORTS_FOLDER
from reelrank.runtime import Runtime


def erase_user(runtime: Runtime, _: str) -> Erasure:
    shutil.rmtree(runtime.home.root / EXPORTS_FOLDER, ignore_errors=True)  # the next export writes them anew
    return Erasure({})
