"""The files of master data: TABLE/segment=NAME/FILE.orc, on any file system that Arrow and Spark both reach."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
from pyarrow import fs, orc

from reelrank.domain.errors import ReelrankError
from reelrank.system.files import sync_to_disk
from reelrank.warehouse.manifest import Load
from reelrank.warehouse.schemas import SCHEMAS

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset


class Storage:
    def __init__(self, location: str) -> None:
        if "://" not in location:
            self._files, self._root = fs.LocalFileSystem(), location
        else:
            try:
                self._files, self._root = fs.FileSystem.from_uri(location.replace("s3a://", "s3://", 1))
            except (OSError, pa.ArrowException) as error:
                raise ReelrankError(f"Cannot open the warehouse {location}: {error}") from None
        self._is_local = isinstance(self._files, fs.LocalFileSystem)
        # Hadoop takes a path as it is written, so a local one must not be percent-encoded.
        self.uri = f"file://{self._root}" if self._is_local else location.rstrip("/")

    def read(self, table: str, segment: str, name: str, columns: list[str] | None = None) -> pa.Table:
        with self._files.open_input_file(f"{self._folder(table, segment)}/{name}") as file:
            return orc.ORCFile(file).read(columns)

    def write(self, table: str, segment: str, name: str, rows: pa.Table) -> None:
        """Durable on return, since the manifest is about to name it."""
        folder = self._folder(table, segment)
        self._files.create_dir(folder)
        with self._files.open_output_stream(f"{folder}/{name}") as file:
            # Version 0.11 has the simpler integer encoding: a third less time to write, for files 2% larger.
            orc.write_table(rows, file, file_version="0.11", compression="zstd", batch_size=8192)
        if self._is_local:
            for path in Path(folder, name), Path(folder), Path(folder).parent:
                sync_to_disk(path)

    def replace(self, table: str, segment: str, name: str, rows: pa.Table) -> None:
        """A reader sees the old rows or the new."""
        folder, draft = self._folder(table, segment), f"_{name}"  # Spark ignores a name like that
        self.write(table, segment, draft, rows)
        self._files.move(f"{folder}/{draft}", f"{folder}/{name}")
        if self._is_local:
            sync_to_disk(Path(folder))

    def read_text(self, name: str) -> str | None:
        with suppress(FileNotFoundError), self._files.open_input_stream(f"{self._root}/{name}") as file:
            return str(file.read().decode())
        return None

    def write_text(self, name: str, text: str) -> None:
        self._files.create_dir(self._root)
        with self._files.open_output_stream(f"{self._root}/{name}") as file:
            file.write(text.encode())

    def segments(self) -> set[str]:
        folders = (fs.FileSelector(f"{self._root}/{table}", allow_not_found=True) for table in SCHEMAS)
        names = (entry.base_name for folder in folders for entry in self._files.get_file_info(folder))
        return {name.removeprefix("segment=") for name in names if name.startswith("segment=")}

    def missing_files(self, loads: Sequence[Load]) -> list[str]:
        paths = [
            f"{self._folder(table, load.segment)}/{name}"
            for load in loads
            for table, names in load.files.items()
            for name in names
        ]
        return [entry.path for entry in self._files.get_file_info(paths) if not entry.is_file]

    def partitions(self, folder: str) -> dict[str, "Dataset"]:
        """The Parquet files that Spark wrote to `folder`, by the value of the one column that partitions them."""
        from pyarrow.dataset import dataset  # slow to import, and an ingest needs none of it

        return {
            entry.base_name.partition("=")[2]: dataset(entry.path, format="parquet", filesystem=self._files)
            for entry in self._files.get_file_info(fs.FileSelector(f"{self._root}/{folder}"))
            if "=" in entry.base_name
        }

    def file_sizes(self, folder: str) -> dict[str, int]:
        entries = self._files.get_file_info(fs.FileSelector(f"{self._root}/{folder}", allow_not_found=True))
        return {entry.base_name: entry.size for entry in entries if entry.is_file}

    def move_files(self, folder: str, target: str) -> None:
        """They replace what `target` held. One by one, since an object store cannot move a folder."""
        self.delete_folder(target)
        self._files.create_dir(f"{self._root}/{target}")
        for name in self.file_sizes(folder):
            self._files.move(f"{self._root}/{folder}/{name}", f"{self._root}/{target}/{name}")

    def keep_only(self, table: str, segments: Collection[str], names: Collection[str]) -> None:
        """Deletes the table's other segments, and its files of any other name."""
        everything = fs.FileSelector(f"{self._root}/{table}", allow_not_found=True, recursive=True)
        for entry in self._files.get_file_info(everything):
            with suppress(FileNotFoundError):
                if entry.is_file and entry.base_name not in names:
                    self._files.delete_file(entry.path)
                elif not entry.is_file and entry.base_name.partition("=")[2] not in segments:
                    self._files.delete_dir(entry.path)

    def create_table_folders(self) -> None:
        for table in SCHEMAS:
            self._files.create_dir(f"{self._root}/{table}")

    def delete_segment(self, segment: str) -> None:
        for table in SCHEMAS:
            self.delete_folder(f"{table}/segment={segment}")

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            self._files.delete_dir(f"{self._root}/{folder}")

    def _folder(self, table: str, segment: str) -> str:
        return f"{self._root}/{table}/segment={segment}"
