"""An export's columns, folders and manifest.json, as docs/reference/export.md specifies them."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from reelrank.domain.errors import ReelrankError
from reelrank.domain.titles import normalise
from reelrank.features.export.settings import ExportSettings
from reelrank.system.files import sync_to_disk, write_atomically

# Over the usage rows of one user, or one item, in one kind.
MEASURES = {
    "ratings": "count(rating)",
    "mean_rating": "avg(rating)",
    "watches": "count_if(type = 'watch')",
    "shows": "count(DISTINCT show)",
    "first_time": "min(time)",
    "last_time": "max(time)",
}
ITEM_FIELDS = ("title", "year", "genres", "imdb_id", "runtime", "type", "original_title", "titles", "attributes")
LOOKUP_PREFIX = "lookup_"
DEFAULT_FOLDER = "movies"  # for events without a kind
OVERFLOW_FOLDER = "other"
MAX_UNNAMED_KINDS = 50  # that get a folder, although the `kinds` setting lacks them
MANIFEST_FILE = "manifest.json"


def check_columns(settings: ExportSettings) -> None:
    measures = [name for name in settings.export_user_columns if not is_looked_up(name)]
    _check("export_user_columns", measures, ["user_id", *MEASURES, f"{LOOKUP_PREFIX}FIELD"])
    _check("export_item_columns", settings.export_item_columns, ["item_id", *MEASURES, *ITEM_FIELDS])


def user_columns(settings: ExportSettings) -> list[str]:
    return list(dict.fromkeys(["user_id", *settings.export_user_columns]))


def item_columns(settings: ExportSettings) -> list[str]:
    return list(dict.fromkeys(["item_id", *settings.export_item_columns]))


def is_looked_up(column: str) -> bool:
    return column.startswith(LOOKUP_PREFIX) and column != LOOKUP_PREFIX


def _check(setting: str, names: Sequence[str], known: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise ReelrankError(f"Unknown column in {setting}: {', '.join(unknown)}. Choose from {', '.join(known)}.")


def kind_folders(names: Mapping[str, str], unnamed: Sequence[str]) -> dict[str, str]:
    """By kind. No two share a folder, even where letter case is ignored."""
    folders: dict[str, str] = {}
    for kind in [*sorted(names), *unnamed]:
        folder = "-".join(re.findall("[a-z0-9]+", normalise(names.get(kind, kind))))[:40]
        if kind not in names or folder in ("", DEFAULT_FOLDER, OVERFLOW_FOLDER, *folders.values()):
            folder = f"{folder or 'kind'}_{hashlib.sha256(kind.encode()).hexdigest()[:12]}"
        folders[kind] = folder
    return folders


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
