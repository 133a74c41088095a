"""A consistent copy of a running home, as one tar file.

The logs are archived first, so master data holds every acknowledged event, and neither log nor store is copied.
"""

import io
import logging
import sqlite3
import tarfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from reelrank.batch.archive import archive_all
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.times import format_timestamp, now_ms
from reelrank.identity import cookie_secret
from reelrank.monitoring.runs import recorded_run
from reelrank.runtime import Runtime
from reelrank.settings import SETTINGS_FILE
from reelrank.system.files import sync_to_disk
from reelrank.system.home import DOCUMENTS_FOLDER, FORMAT_VERSION, Home
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.storage import file_paths
from reelrank.webapp.auth.api_keys import keys_document

logger = logging.getLogger(__name__)

LABEL_FILE = "backup.json"
END_FILE = "backup.end"  # tar itself cannot tell a file that was cut between two members


class BackupLabel(msgspec.Struct):
    format: int
    time: str
    left_out: list[str]  # what the servers' own tools must copy


def back_up(runtime: Runtime, target: Path) -> BackupLabel:
    """The file appears whole or not at all, and only its owner can read it."""
    settings = runtime.settings
    if not runtime.has_site():
        raise ReelrankError(f"{settings.home} is not a home, so there is nothing to back up. Name one with --home.")
    runtime.join_site()
    if target.exists():
        raise ReelrankError(f"{target} exists, and a backup overwrites nothing. Give another name.")
    if not target.parent.is_dir():
        raise ReelrankError(f"The folder {target.parent} does not exist. Create it, or give another path.")
    home, master, database = runtime.home, runtime.master, runtime.database
    on_postgres = database.is_shared
    label = BackupLabel(FORMAT_VERSION, format_timestamp(now_ms()), list(_left_out(on_postgres, settings.warehouse)))
    with master.reader_lock(), TemporaryDirectory(dir=target.parent, prefix=".backup-") as scratch:
        draft = Path(scratch, "draft")
        draft.touch(mode=0o600)
        # The database goes first: a review that has left its outbox by then is in the log.
        database_copy = None if on_postgres or not home.database.exists() else _copy_database(home, Path(scratch))
        with recorded_run(database, "backup"):
            archive_all(master, runtime.store, runtime.logs())
            with _opened(draft, is_gzipped=target.suffix in (".gz", ".tgz")) as tar:
                _add_bytes(tar, LABEL_FILE, msgspec.json.encode(label))
                if database_copy:
                    tar.add(database_copy, home.database.name)
                _add_master_data(tar, master, with_files=not settings.warehouse)
                if secret := cookie_secret(database).read():
                    _add_bytes(tar, str(home.cookie_secret.relative_to(home.root)), secret.encode())
                own = home.root / SETTINGS_FILE, master.erased, keys_document(database)
                for kept in chain(own, *(feature.backup(runtime) for feature in runtime.features)):
                    if isinstance(kept, Path):
                        _add_files(tar, home, kept)
                    else:
                        _add_document(tar, kept.name, kept.read())
                _add_bytes(tar, END_FILE, b"")
            sync_to_disk(draft)
            draft.rename(target)
            sync_to_disk(target.parent)
    return label


def _opened(path: Path, *, is_gzipped: bool) -> tarfile.TarFile:
    if is_gzipped:
        return tarfile.open(path, "w:gz", compresslevel=1, dereference=True)
    return tarfile.open(path, "w", dereference=True)


def _left_out(on_postgres: bool, warehouse: str | None) -> Iterator[str]:
    if on_postgres:
        yield "The database (reviews, models' records, experiments, alerts) is in PostgreSQL: use pg_dump."
    if warehouse:
        yield f"The ORC files and the models are in {warehouse}: snapshot or copy that before the next batch."


def _copy_database(home: Home, folder: Path) -> Path:
    copy = folder / home.database.name
    try:
        with closing(sqlite3.connect(home.database, timeout=300)) as source:
            source.execute("VACUUM INTO ?", (str(copy),))  # one snapshot, and no writer waits for it
        with closing(sqlite3.connect(copy)) as stripped, stripped:
            stripped.execute("DELETE FROM documents")  # they change as the logs are archived, so they go as files
    except sqlite3.DatabaseError as error:
        raise Unavailable("database", f"Cannot copy {home.database} to {folder.parent}: {error}.") from error
    return copy


def _add_master_data(tar: tarfile.TarFile, master: MasterData, *, with_files: bool) -> None:
    home, manifest = master.home, master.manifest()
    _add_document(tar, "manifest", msgspec.structs.replace(manifest, discarded={}, draft=None, unlisted=[]))
    if with_files:
        for path in file_paths(manifest.loads):
            tar.add(home.master / path, f"master/{path}")


def _add_files(tar: tarfile.TarFile, home: Home, path: Path) -> None:
    """Without drafts, whose names begin with a dot."""
    if path.is_dir():
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith("."):
                _add_files(tar, home, entry)
    elif path.exists():
        tar.add(path, str(path.relative_to(home.root)))


def _add_document(tar: tarfile.TarFile, name: str, value: object) -> None:
    """The restored home hands it to whichever database it is given."""
    if value:
        _add_bytes(tar, f"{DOCUMENTS_FOLDER}/{name}.json", msgspec.json.encode(value))


def _add_bytes(tar: tarfile.TarFile, name: str, content: bytes) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode, member.mtime = len(content), 0o600, int(time.time())
    tar.addfile(member, io.BytesIO(content))
