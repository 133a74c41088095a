"""A file that was loaded before: finding it, and whether it now reads as it did."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.detect.data_files import DataFile
from reelrank.warehouse.master.buckets import bucket_of_file
from reelrank.warehouse.master.event_order import repeated_rows
from reelrank.warehouse.master.manifest import Load, Manifest
from reelrank.warehouse.master.schemas import SCHEMAS
from reelrank.warehouse.master.storage import Storage

CATALOGUE_SUBJECTS = {"movies", "links"}

_TABLES = {"ratings": "events", "tags": "user_tags", "users": "user_profiles"}


class Digests(NamedTuple):
    content: str
    as_read: str  # with the columns that were chosen


class LoadedFile(NamedTuple):
    load: Load
    source: int


def digests_of(file: DataFile, user: str | None, loads: Sequence[Load]) -> Digests:
    facts: list[object] = [file.text.source.digest]
    use = file.format.column_use(file.text)
    if file.format.is_personal:  # the same export is news for another user, and once the catalogue has changed
        sources = (source for load in loads for source in load.sources)
        facts += user, sorted(source.digest for source in sources if source.rows.keys() & CATALOGUE_SUBJECTS)
        facts += [file.text.source.file_name] if use and "rating" not in use.fields else []
    content = _digest(facts)
    if use and (use.followed(file.text.choices) or file.text.choices.ignored_among(use.names)):
        facts.append(sorted(use.fields.items()))
    if file.format.follows_catalogue:  # it is news again once another file has changed the catalogue
        others = (one for load in loads for one in load.sources if one.content != content)
        facts.append(sorted({one.digest for one in others if one.rows.keys() & CATALOGUE_SUBJECTS}))
    return Digests(content, _digest(facts))


def find_loaded(digests: Digests, loads: Sequence[Load]) -> LoadedFile | None:
    """Its latest load with these columns, or else with any."""
    sources = [(LoadedFile(load, index), one) for load in reversed(loads) for index, one in enumerate(load.sources)]
    found = [loaded for loaded, one in sources if one.digest == digests.as_read]
    found += [loaded for loaded, one in sources if digests.content in (one.digest, one.content)]
    return next(iter(found), None)


def is_stored_alike(storage: Storage, manifest: Manifest, subject: str, loaded: LoadedFile, again: Load) -> bool:
    """`again` is a load of that file alone."""
    table, is_from_file = _TABLES.get(subject, "catalogue"), pc.field("source") == loaded.source
    holders = [load for load in manifest.loads if load.segment == loaded.load.segment]

    def rows(loads: Sequence[Load], number: int, bucket: int | None = None) -> pa.Table:
        files = [(load.segment, name) for load in loads for name in load.files.get(table, ())]
        parts = [storage.read(table, *file) for file in files if bucket is None or bucket_of_file(file[1]) == bucket]
        return pa.concat_tables(parts or [SCHEMAS[table].empty_table()]).filter(pc.field("load") == number)

    if table != "events":
        old, new = rows(holders, loaded.load.number).filter(is_from_file), rows([again], again.number)
        return bool(old.drop_columns(["load", "source"]).equals(new.drop_columns(["load", "source"])))
    # An event that two files of a load hold is stored under just one of them.
    pairs = ((rows(holders, loaded.load.number, n), rows([again], again.number, n)) for n in range(manifest.buckets))
    return all(_holds_all(old, new) and _holds_all(new, old.filter(is_from_file)) for old, new in pairs)


def _holds_all(holder: pa.Table, events: pa.Table) -> bool:
    return len(repeated_rows(events, holder)["row"].unique()) == len(events)


def _digest(facts: list[object]) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest() if facts[1:] else str(facts[0])
