"""Arrays that one process of a host works out, and all of them map from files."""

import logging
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from reelrank.serving.movie_fields import Array
from reelrank.system.files import file_lock, sync_to_disk

logger = logging.getLogger(__name__)

_KEPT = 2  # a process that has mapped an older set keeps it, deleted or not


def shared_arrays(folder: Path, name: str, make: Callable[[], Mapping[str, Array]]) -> Mapping[str, Array]:
    """The same `name` must mean the same arrays."""
    made = None
    try:
        with file_lock(folder / "lock"):
            if not (folder / name).exists():
                _save(made := make(), folder, name)
            return {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in (folder / name).iterdir()}
    except (OSError, ValueError, EOFError) as error:
        logger.warning("This process keeps its own copy of %s: %s", folder / name, error)
        return made or make()


def _save(arrays: Mapping[str, Array], folder: Path, name: str) -> None:
    shutil.rmtree(draft := folder / "draft", ignore_errors=True)
    earlier = sorted(filter(Path.is_dir, folder.iterdir()), key=lambda path: -path.stat().st_mtime_ns)
    for path in earlier[_KEPT - 1 :]:
        shutil.rmtree(path)
    draft.mkdir()
    for key, array in arrays.items():
        np.save(path := draft / f"{key}.npy", array)
        sync_to_disk(path)
    draft.rename(folder / name)
