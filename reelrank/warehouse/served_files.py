"""The files of served lists: served/segment=DAY/NAME.orc, and the index that says which of them count."""

import secrets
from contextlib import suppress

import msgspec
import pyarrow as pa
from pyarrow import fs

from reelrank.domain.errors import ReelrankError
from reelrank.domain.settings import Settings
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Offsets
from reelrank.system.files import write_atomically
from reelrank.system.home import Home
from reelrank.warehouse.storage import Storage

SERVED = pa.schema(
    [
        ("user_id", pa.string()),
        ("time_ms", pa.int64()),
        ("model", pa.string()),
        ("movie_ids", pa.list_(pa.string())),
        ("experiment", pa.string()),
        ("arm", pa.string()),
        ("fallback", pa.bool_()),
        ("failed", pa.bool_()),
        ("latency_ms", pa.float64()),
    ]
)

_TABLE = "served"
_GRACE_MS = 6 * 3_600_000  # a job may still be reading a file that was merged into another


class ServedIndex(msgspec.Struct):
    archived: dict[str, Offsets] = {}  # by the id of the log
    days: dict[str, dict[str, int]] = {}  # by UTC day, the rows in each file
    retired: dict[str, int] = {}  # when each file was replaced
    malformed: int = 0  # records that could not be read


class ServedFiles(Storage):
    """Change them only under `home.lock("served")`. One write of the index commits a change."""

    def __init__(self, settings: Settings) -> None:
        self.home = Home(settings.home)
        super().__init__(settings.warehouse or str(self.home.master))
        self._index_path = self.home.master / "served.json"

    def index(self) -> ServedIndex:
        try:
            return msgspec.json.decode(self._index_path.read_bytes(), type=ServedIndex)
        except FileNotFoundError:
            return ServedIndex()
        except msgspec.DecodeError as error:
            raise ReelrankError(f"{self._index_path} is damaged ({error}). Restore it from a backup.") from None

    def file_uri(self, day: str, name: str) -> str:
        return f"{self.uri}/{_TABLE}/segment={day}/{name}"

    def rows(self, day: str, name: str, columns: list[str] | None = None) -> pa.Table:
        return self.read(_TABLE, day, name, columns)

    def add(self, index: ServedIndex, day: str, rows: pa.Table) -> None:
        name = f"part-{secrets.token_hex(8)}.orc"
        self.write(_TABLE, day, name, rows)
        index.days.setdefault(day, {})[name] = len(rows)

    def commit(self, index: ServedIndex) -> None:
        """Then deletes every file that `index` does not name, which takes in those of a job that was killed."""
        index.days = {day: files for day, files in sorted(index.days.items()) if files}
        index.retired = {name: since for name, since in index.retired.items() if since > now_ms() - _GRACE_MS}
        write_atomically(self._index_path, msgspec.json.encode(index))
        kept = {name for files in index.days.values() for name in files} | index.retired.keys()
        everything = fs.FileSelector(f"{self._root}/{_TABLE}", allow_not_found=True, recursive=True)
        for entry in self._files.get_file_info(everything):
            with suppress(FileNotFoundError):
                if entry.is_file and entry.base_name not in kept:
                    self._files.delete_file(entry.path)
                elif not entry.is_file and entry.base_name.partition("=")[2] not in index.days:
                    self._files.delete_dir(entry.path)
