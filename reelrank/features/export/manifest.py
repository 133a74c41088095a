"""An export's manifest.json, as docs/reference/export.md specifies it."""

import hashlib
from pathlib import Path
from typing import Literal

import msgspec

from reelrank.system.files import sync_to_disk, write_atomically

MANIFEST_FILE = "manifest.json"


class ExportedFile(msgspec.Struct, frozen=True):
    path: str  # within the export
    table: str
    kind: str | None
    rows: int
    bytes: int
    sha256: str


class Upload(msgspec.Struct, frozen=True):
    status: Literal["started", "failed"]  # of the build
    target: str  # the URL, without any login or query
    time: str
    parts_sent: int
    detail: str  # the start of the answer to the build call, or what went wrong


class ExportManifest(msgspec.Struct, frozen=True):
    v: int
    id: str
    time: str
    load: int
    fingerprint: str  # of all that decides its contents
    files: list[ExportedFile]
    upload: Upload | None = None


def describe(path: Path, table: str, kind: str | None, rows: int) -> ExportedFile:
    """The file is durable on return, since the manifest is about to name it."""
    sync_to_disk(path)
    sync_to_disk(path.parent)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return ExportedFile(f"{path.parent.name}/{path.name}", table, kind, rows, path.stat().st_size, digest)


def write_manifest(folder: Path, manifest: ExportManifest) -> None:
    write_atomically(folder / MANIFEST_FILE, msgspec.json.format(msgspec.json.encode(manifest), indent=1))
    (folder / MANIFEST_FILE).chmod(folder.stat().st_mode & 0o666)  # for whoever may read the other files


def read_whole(folder: Path) -> ExportManifest | None:
    """None if the manifest or a file that it lists is gone, or has been cut short."""
    try:
        manifest = msgspec.json.decode((folder / MANIFEST_FILE).read_bytes(), type=ExportManifest)
        return manifest if all((folder / file.path).stat().st_size == file.bytes for file in manifest.files) else None
    except (FileNotFoundError, msgspec.DecodeError):
        return None
