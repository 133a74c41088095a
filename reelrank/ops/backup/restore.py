"""Filling an empty home from a backup."""

import os
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import msgspec

from reelrank.domain.errors import ReelrankError
from reelrank.ops.backup.back_up import END_FILE, LABEL_FILE, BackupLabel
from reelrank.settings import SETTINGS_FILE
from reelrank.system.files import file_lock, sync_to_disk
from reelrank.system.home import FORMAT_VERSION, HOME_FILE, RESTORING_FILE

_MAX_LABEL_BYTES = 1 << 16
_SCRATCH = ".restore"
_NO_SIGN_OF_USE = {HOME_FILE, "locks", SETTINGS_FILE, _SCRATCH}


def restore(backup: Path, root: Path) -> BackupLabel:
    """A settings file that is there already stays. An embedded database gets a new site id, since it is only a copy."""
    is_unfinished = (root / RESTORING_FILE).exists()
    if root.is_dir() and not is_unfinished and (found := {path.name for path in root.iterdir()} - _NO_SIGN_OF_USE):
        raise ReelrankError(f"{root} is in use: it holds {min(found)}. Restore into an empty folder, with --home.")
    try:
        with tarfile.open(backup) as tar:
            label = _read_label(tar, backup)
            with _draft_in(root) as draft:
                _unpack(tar, draft, backup)
                _move_in(draft, root)
    except (tarfile.TarError, EOFError, zlib.error, msgspec.DecodeError) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise ReelrankError(f"{backup} is not a whole reelrank backup ({cause}). Nothing was restored.") from None
    return label


@contextmanager
def _draft_in(root: Path) -> Iterator[Path]:
    draft = root / _SCRATCH / "draft"
    with file_lock(draft.with_name("lock"), refusal=f"Another restore into {root} is under way."):
        shutil.rmtree(draft, ignore_errors=True)  # of one that was killed
        draft.mkdir(mode=0o700)
        try:
            yield draft
        finally:
            shutil.rmtree(draft.parent)


def _read_label(tar: tarfile.TarFile, backup: Path) -> BackupLabel:
    first = tar.next()
    if not (first and first.name == LABEL_FILE and first.isfile() and (file := tar.extractfile(first))):
        raise tarfile.ReadError(f"it does not begin with {LABEL_FILE}")
    label = msgspec.json.decode(file.read(_MAX_LABEL_BYTES), type=BackupLabel)
    if label.format > FORMAT_VERSION:
        raise ReelrankError(
            f"{backup} has format {label.format}, and this reelrank reads up to {FORMAT_VERSION}. Upgrade reelrank."
        )
    return label


def _unpack(tar: tarfile.TarFile, draft: Path, backup: Path) -> None:
    for member in tar:
        name = PurePosixPath(member.name)
        if not member.isfile() or name.is_absolute() or ".." in name.parts:
            raise tarfile.ReadError(f"it holds {member.name!r}")
        if member.size > shutil.disk_usage(draft).free:
            raise ReelrankError(f"{backup} does not fit on the disk of {draft.parents[1]}. Free some space.")
        if member.name == END_FILE:
            return
        if member.name != LABEL_FILE:
            _copy_out(tar, member, draft / name)
    raise tarfile.ReadError("it is cut short")


def _copy_out(tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    """Without its owner or special bits. tarfile's filter for that is not in Debian 12's Python, 3.11.2."""
    source = tar.extractfile(member)
    assert source
    path.parent.mkdir(parents=True, exist_ok=True)
    with source, path.open("wb") as target:
        path.chmod(member.mode & 0o644 | 0o600)
        shutil.copyfileobj(source, target)
    os.utime(path, (member.mtime, member.mtime))
    sync_to_disk(path)


def _move_in(draft: Path, root: Path) -> None:
    """Nothing opens the home while the marker is there, and a restore that was killed can be run again."""
    (root / RESTORING_FILE).touch()
    for entry in list(draft.iterdir()):
        if entry.name != SETTINGS_FILE or not (root / entry.name).exists():
            shutil.rmtree(root / entry.name, ignore_errors=True)
            entry.replace(root / entry.name)
    sync_to_disk(root)
    (root / RESTORING_FILE).unlink()
