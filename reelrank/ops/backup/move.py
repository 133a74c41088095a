"""Copies a home's embedded database and its files into a cluster's database and warehouse.

The database goes last and in one transaction, so a move that was killed can be run again.
"""

import logging
from collections.abc import Iterable, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from sqlalchemy import Connection, Table, delete, func, insert, literal, select, text

from reelrank.batch.archive import archive_log
from reelrank.db.database import Database
from reelrank.db.documents import Document, write_document
from reelrank.db.tables import alerts, documents, metadata, runs
from reelrank.domain.errors import ReelrankError
from reelrank.domain.wording import counted
from reelrank.feature import Feature
from reelrank.identity import site_id
from reelrank.runtime import Runtime
from reelrank.warehouse.master.storage import Storage

logger = logging.getLogger(__name__)

_MOVED_FROM = "moved-from"  # the id of the site that the database was filled from
_STAYING = ("site", "computed-tables")  # documents about the place, and not about the data
_ROWS_AT_ONCE = 5000


def move_home(source: Runtime, target: Runtime) -> bool:
    """`source` is the same home with its embedded database. Returns False if it had been moved before."""
    home = source.home
    if home.is_locked("up") or source.database.is_locked("stream"):
        raise ReelrankError(f"reelrank is running in {home.root}. Stop it, so that nothing changes during the move.")
    source_id = site_id(source.database)
    moved_from = Document[str](target.database, _MOVED_FROM, str, "")
    with source.master.rewrite_lock():
        if is_new := moved_from.read() != source_id:
            tables = _tables_to_copy(source, target) if target.database.is_shared else []
            archive_log(source.master, source.log)
            for feature in source.features:
                feature.archive(source, False)
            if source.master.location != target.master.location:
                _copy_files(home.master, source.master.manifest().segments(), target.master.storage)
            if tables:
                _copy_rows(source.database, target.database, tables, source_id)
        target.join_site(may_take=lambda owner: owner == source_id)
    return is_new


def _tables_to_copy(source: Runtime, target: Runtime) -> list[Table]:
    """A database that a command has merely opened counts as empty."""
    tables = _declared_tables(source.features)
    data = [table for table in tables if table not in (documents, runs, alerts) and not table.info.get("is_seeded")]
    is_in_use = _has_rows(target.database, data)
    if target.master.manifest().last_load or (is_in_use and _has_rows(source.database, data)):
        raise ReelrankError(f"{target.database.name} holds a site already, and nothing was moved. Name an empty one.")
    return [documents] if is_in_use else tables


def _declared_tables(features: Sequence[Feature]) -> list[Table]:
    for module in filter(find_spec, (f"{feature.package}.tables" for feature in features)):
        import_module(module)
    return metadata.sorted_tables


def _has_rows(database: Database, tables: Iterable[Table]) -> bool:
    return any(database.query(select(literal(1)).select_from(table).limit(1)) for table in tables)


def _copy_files(folder: Path, own_segments: set[str], storage: Storage) -> None:
    if storage.segments() - own_segments:
        raise ReelrankError(f"The warehouse {storage.uri} holds other data, and nothing was moved. Name an empty one.")
    paths = [path for path in folder.glob("*/segment=*/*") if path.is_file()]
    logger.info("Copying %s to %s", counted(len(paths), "file"), storage.uri)
    for path in paths:
        with path.open("rb") as file:
            storage.upload(file, path.relative_to(folder).as_posix())


def _copy_rows(source: Database, target: Database, tables: Sequence[Table], source_id: str) -> None:
    logger.info("Copying %s to %s", source.name, target.name)
    with source.reading() as reading, target.transaction() as writing:
        for table in tables:
            moving = [documents.c.name.not_in(_STAYING)] if table is documents else []
            writing.execute(delete(table).where(*moving))
            for rows in reading.execute(select(table).where(*moving)).mappings().partitions(_ROWS_AT_ONCE):
                writing.execute(insert(table), list(map(dict, rows)))
            _continue_numbering(reading, writing, table)
        write_document(writing, _MOVED_FROM, "", f'"{source_id}"')


def _continue_numbering(reading: Connection, writing: Connection, table: Table) -> None:
    """From the highest number that SQLite has given out, even if its row is gone."""
    if (column := table.autoincrement_column) is not None:
        given = reading.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
        highest = max(given or 0, reading.scalar(select(func.max(column))) or 0)
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        writing.execute(select(func.setval(sequence, func.greatest(highest, func.nextval(sequence)))))
