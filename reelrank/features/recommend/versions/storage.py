"""A version's files: a list of movie ids, and arrays in .npy files. Loading them runs no code."""

import os
import zlib
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from reelrank.domain.errors import ReelrankError
from reelrank.features.recommend.models import MODELS
from reelrank.features.recommend.models.base import Model
from reelrank.features.recommend.models.blend import Blend
from reelrank.features.recommend.models.ratings import RatingModel
from reelrank.system.files import sync_to_disk

FORMAT = 3
MAPPED_BYTES = 1 << 16
_CONTENTS = "model.json"
_RATINGS = "ratings."  # begins the names of the arrays that predict ratings
_LAID_OUT_IN = {Blend.name: 3}  # the format that last changed a model's arrays; an earlier version is trained again


class Trained(NamedTuple):
    model: Model
    movie_ids: list[str]
    mapped: tuple[tuple[str, int, int], ...] = ()  # each file's path, size and time of change

    def is_intact(self) -> bool:
        """Reading a mapped file that someone has cut short would kill the process."""
        try:
            return all(_stamp(stamp[0]) == stamp for stamp in self.mapped)
        except OSError:
            return False


class _Contents(msgspec.Struct):
    format: int
    model: str
    checksums: dict[str, int]  # by array
    movie_ids: list[str]

    @property
    def is_outdated(self) -> bool:
        return self.format < _LAID_OUT_IN.get(self.model, 1)


def save(trained: Trained, folder: Path) -> None:
    folder.mkdir(parents=True)
    checksums = {}
    model = trained.model
    ratings = {_RATINGS + name: array for name, array in model.ratings.arrays.items()} if model.ratings else {}
    for name, array in {**model.arrays, **ratings}.items():
        np.save(path := folder / f"{name}.npy", array, allow_pickle=False)
        checksums[name] = _checksum(path)
    contents = _Contents(FORMAT, model.name, checksums, trained.movie_ids)
    (folder / _CONTENTS).write_bytes(msgspec.json.encode(contents))
    for path in *folder.iterdir(), folder:
        sync_to_disk(path)


def load(folder: Path) -> Trained:
    """Large arrays are mapped, not read, so all processes share one copy."""
    try:
        contents = _read_contents(folder)
        if contents.is_outdated or contents.format > FORMAT or (model := MODELS.get(contents.model)) is None:
            raise ValueError("another release of reelrank wrote it")
        arrays, mapped = {}, []
        for name, checksum in contents.checksums.items():
            if _checksum(path := folder / f"{name}.npy") != checksum:
                raise ValueError(f"{path.name} is damaged")
            if is_large := path.stat().st_size >= MAPPED_BYTES:
                mapped.append(_stamp(str(path)))
            arrays[name] = np.asarray(np.load(path, mmap_mode="r" if is_large else None, allow_pickle=False))
        ratings = {name.removeprefix(_RATINGS): arrays.pop(name) for name in [*arrays] if name.startswith(_RATINGS)}
        return Trained(model(arrays, RatingModel(ratings) if ratings else None), contents.movie_ids, tuple(mapped))
    except (OSError, ValueError, KeyError) as error:
        raise ReelrankError(
            f"Cannot load the model {folder.name}: {error}. "
            f"Run `reelrank models rollback`, or `reelrank train --again {folder.name}`."
        ) from None


def is_outdated(folder: Path) -> bool:
    try:
        return _read_contents(folder).is_outdated
    except (OSError, ValueError):  # `load` says what is wrong
        return False


def _read_contents(folder: Path) -> _Contents:
    return msgspec.json.decode((folder / _CONTENTS).read_bytes(), type=_Contents)


def _stamp(path: str) -> tuple[str, int, int]:
    status = os.stat(path)  # noqa: PTH116 (every request does this, and a Path costs as much again)
    return path, status.st_size, status.st_mtime_ns


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
