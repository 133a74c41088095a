"""The files of master data: TABLE/segment=NAME/FILE.orc, on any file system that Arrow and Spark both reach."""

import io
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa
from pyarrow import fs, orc

from reelrank.domain.errors import ReelrankError
from reelrank.settings import DEFAULT_REGION, WarehouseSettings
from reelrank.system.files import sync_to_disk
from reelrank.warehouse.master.manifest import Load
from reelrank.warehouse.master.schemas import SCHEMAS, conform

if TYPE_CHECKING:
    from pyarrow.dataset import Dataset

_COPY_BYTES = 8 << 20


def file_path(table: str, segment: str, name: str) -> str:
    return f"{table}/segment={segment}/{name}"


def file_paths(loads: Sequence[Load]) -> Iterator[str]:
    for load in loads:
        yield from (file_path(table, load.segment, name) for table, names in load.files.items() for name in names)


class Storage:
    """Can be pickled for an executor. Paths are relative to the warehouse."""

    def __init__(self, location: str, settings: WarehouseSettings) -> None:
        try:
            self._files, self._root = _open(location, settings)
        except (OSError, pa.ArrowException) as error:
            raise ReelrankError(f"Cannot open the warehouse {location}: {error}") from None
        self._is_local = isinstance(self._files, fs.LocalFileSystem)
        # Hadoop takes a path as it is written, so a local one must not be percent-encoded.
        self.uri = f"file://{self._root}" if self._is_local else location.rstrip("/").replace("s3://", "s3a://", 1)

    def read(self, table: str, segment: str, name: str, columns: list[str] | None = None) -> pa.Table:
        with self._files.open_input_file(f"{self._root}/{file_path(table, segment, name)}") as file:
            stored = orc.ORCFile(file)
            schema = SCHEMAS.get(table, stored.schema)
            wanted = pa.schema(map(schema.field, columns or schema.names))
            rows = stored.read([name for name in wanted.names if name in stored.schema.names])
        return rows if rows.num_columns == len(wanted) else conform(rows, wanted)  # an older file has fewer columns

    def read_loads(self, table: str, loads: Sequence[Load], columns: list[str] | None = None) -> Iterator[pa.Table]:
        return (self.read(table, load.segment, name, columns) for load in loads for name in load.files.get(table, ()))

    def read_orc(self, path: str) -> pa.Table:
        return orc.read_table(f"{self._root}/{path}", filesystem=self._files)

    def orc_files(self, folder: str) -> list[str]:
        """Their paths, without the markers and checksums that Spark leaves beside them."""
        return sorted(f"{folder}/{name}" for name in self.entries(folder) if name.endswith(".orc") and name[0] != ".")

    def computed_table(self, folder: str) -> "Dataset":
        return self._dataset(self.orc_files(folder))

    def master_table(self, table: str, loads: Sequence[Load]) -> "Dataset":
        """Like Hive it goes by folders, since an erasure may have renamed files after `loads` were listed."""
        folders = (f"{table}/segment={load.segment}" for load in loads if table in load.files)
        paths = [path for folder in folders for path in self.orc_files(folder)]
        schema = SCHEMAS[table].append(pa.field("segment", pa.string()))
        return self._dataset(paths, schema=schema, partitioning="hive", partition_base_dir=f"{self._root}/{table}")

    def write(self, table: str, segment: str, name: str, rows: pa.Table) -> None:
        """Durable on return, since the manifest is about to name it."""
        self.write_orc(file_path(table, segment, name), rows)

    def write_orc(self, path: str, rows: pa.Table) -> None:
        folder, _, name = f"{self._root}/{path}".rpartition("/")
        self._files.create_dir(folder)
        with self._files.open_output_stream(f"{folder}/{name}") as file:
            # Version 0.11 has the simpler integer encoding: a third less time to write, for files 2% larger.
            orc.write_table(rows, file, file_version="0.11", compression="zstd", batch_size=8192)
        if self._is_local:
            for written in Path(folder, name), Path(folder), Path(folder).parent:
                sync_to_disk(written)

    def read_text(self, name: str) -> str | None:
        with suppress(FileNotFoundError), self._files.open_input_stream(f"{self._root}/{name}") as file:
            return str(file.read().decode())
        return None

    def write_text(self, name: str, text: str) -> None:
        self.upload(io.BytesIO(text.encode()), name)

    def upload(self, source: BinaryIO, path: str) -> None:
        self._files.create_dir(f"{self._root}/{path}".rpartition("/")[0])
        with self._files.open_output_stream(f"{self._root}/{path}", compression=None) as file:
            shutil.copyfileobj(source, file, _COPY_BYTES)
        if self._is_local:
            sync_to_disk(Path(self._root, path))

    def download(self, path: str, target: BinaryIO) -> None:
        with self._files.open_input_stream(f"{self._root}/{path}", compression=None) as file:
            shutil.copyfileobj(file, target, _COPY_BYTES)

    def entries(self, folder: str) -> dict[str, int]:
        """The names of its files and folders, each with the time when it was last written, or else 0."""
        found = self._files.get_file_info(fs.FileSelector(f"{self._root}/{folder}", allow_not_found=True))
        return {entry.base_name: (entry.mtime_ns or 0) // 1_000_000 for entry in found}

    def paths(self, folder: str) -> set[str]:
        """Of every file under it."""
        found = self._files.get_file_info(fs.FileSelector(f"{self._root}/{folder}", True, recursive=True))
        return {entry.path.removeprefix(f"{self._root}/") for entry in found if entry.is_file}

    def segments(self) -> set[str]:
        names = (name for table in SCHEMAS for name in self.entries(table))
        return {name.removeprefix("segment=") for name in names if name.startswith("segment=")}

    def missing_files(self, loads: Sequence[Load]) -> list[str]:
        paths = [f"{self._root}/{path}" for path in file_paths(loads)]
        return [entry.path for entry in self._files.get_file_info(paths) if not entry.is_file]

    def partitions(self, folder: str) -> dict[str, "Dataset"]:
        """The Parquet files that Spark wrote to `folder`, by the value of the one column that partitions them."""
        names = (name for name in self.entries(folder) if "=" in name)
        return {name.partition("=")[2]: self._dataset(f"{folder}/{name}", "parquet") for name in names}

    def create_table_folders(self) -> None:
        for table in SCHEMAS:
            self._files.create_dir(f"{self._root}/{table}")

    def delete_segment(self, segment: str, own_table: str | None = None) -> None:
        for table in [own_table] if own_table else SCHEMAS:
            self.delete_folder(f"{table}/segment={segment}")

    @contextmanager
    def scratch(self, job: str) -> Iterator[str]:
        """A folder for one run, under that job's lock. Its name is new, so a run that lost the lock spoils no other."""
        self.delete_folder(job)
        folder = f"{job}/{secrets.token_hex(4)}"
        try:
            yield folder
        finally:
            self.delete_folder(folder)

    def delete_file(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._files.delete_file(f"{self._root}/{path}")
        if self._is_local:
            with suppress(OSError):
                Path(self._root, path).parent.rmdir()  # if that was its last file

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            self._files.delete_dir(f"{self._root}/{folder}")

    def _dataset(self, files: list[str] | str, kind: str = "orc", **options: object) -> "Dataset":
        from pyarrow.dataset import dataset  # slow to import, and an ingest needs none of it

        paths = f"{self._root}/{files}" if isinstance(files, str) else [f"{self._root}/{path}" for path in files]
        return dataset(paths, format=kind, filesystem=self._files, **options)


def _open(location: str, settings: WarehouseSettings) -> tuple[fs.FileSystem, str]:
    scheme, has_scheme, path = location.partition("://")
    if not has_scheme:
        return fs.LocalFileSystem(), location
    if scheme not in ("s3", "s3a"):
        files, root = fs.FileSystem.from_uri(location)
        return files, root.rstrip("/")
    return s3_files(settings, path.partition("/")[0]), path.rstrip("/")


def s3_files(settings: WarehouseSettings, bucket: str, **options: bool) -> fs.S3FileSystem:
    keys = s3_keys(settings)
    return fs.S3FileSystem(
        endpoint_override=settings.s3_endpoint,
        region=settings.s3_region or (DEFAULT_REGION if settings.s3_endpoint else fs.resolve_s3_region(bucket)),
        # Only keys that are given here travel with it to a task on another host.
        access_key=keys.get("AWS_ACCESS_KEY_ID"),
        secret_key=keys.get("AWS_SECRET_ACCESS_KEY"),
        session_token=keys.get("AWS_SESSION_TOKEN") or None,
        **options,
    )


def s3_keys(settings: WarehouseSettings) -> dict[str, str]:
    """As AWS's variables: the settings' keys, or else the environment's, or none."""
    names = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"
    own = settings.s3_access_key or "", settings.s3_secret_key.get_secret_value() if settings.s3_secret_key else "", ""
    given = (own, tuple(os.environ.get(name, "") for name in names))
    return next((dict(zip(names, keys, strict=True)) for keys in given if all(keys[:2])), {})
