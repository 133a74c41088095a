"""One run of the export: write it unless the newest is current, then upload it unless that is done."""

import hashlib
import re
import shutil
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from pyspark.sql import SparkSession

from reelrank.data_prep.enrichment.cache import LookupCache
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import format_timestamp, now_ms
from reelrank.features.export import EXPORTS_FOLDER
from reelrank.features.export.contents import Inputs, write_contents
from reelrank.features.export.layout import (
    ExportManifest,
    check_columns,
    is_looked_up,
    read_whole,
    write_manifest,
)
from reelrank.features.export.settings import ExportSettings
from reelrank.features.export.upload import Recommender
from reelrank.monitoring.exclusions import current_exclusions
from reelrank.monitoring.runs import Run, exclusive_run
from reelrank.runtime import Runtime
from reelrank.system.files import sync_to_disk
from reelrank.warehouse.master.shared_folder import SharedFolder

_EXPORT_NAME = re.compile(r"[0-9]{6}-[0-9a-f]{12}")
_CONTENTS_VERSION = 2  # raised when an export gains a file, so that an older one is no longer current


class Export(NamedTuple):
    folder: Path
    manifest: ExportManifest
    is_new: bool


def export(runtime: Runtime, out: Path | None = None) -> Export | None:
    """None if the home has no data. Spark is started only if there is something to write."""
    settings = runtime.settings.section(ExportSettings)
    check_columns(settings)
    token = settings.export_token.get_secret_value() if settings.export_token else None
    recommender = Recommender(settings.export_url.get_secret_value(), token) if settings.export_url else None
    master, database = runtime.master, runtime.database
    if not any({"events", "catalogue"} & load.files.keys() for load in master.manifest().loads):
        return None
    exports = SharedFolder(out.resolve()) if out else master.shared_folder(EXPORTS_FOLDER)
    draft = exports.local / f".draft-{master.home.id}"

    with master.reader_lock(), exclusive_run(database, "export") as run:
        shutil.rmtree(draft, ignore_errors=True)
        try:
            exclusions, cache = current_exclusions(database), LookupCache(database)
            inputs = Inputs(settings, runtime.settings.kinds, master, master.manifest(), exclusions, cache)
            result = _current_export(inputs, runtime.spark("export"), exports, draft)
            for old in [] if out else _names_in(exports)[: -settings.keep_exports]:
                exports.delete(old)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        files = result.manifest.files
        run.note(folder=str(result.folder), load=result.manifest.load, new=result.is_new)
        run.note(files=len(files), bytes=sum(file.bytes for file in files))
        return _uploaded(result, exports, recommender, run) if recommender else result


def _current_export(
    inputs: Inputs, session: AbstractContextManager[SparkSession], exports: SharedFolder, draft: Path
) -> Export:
    fingerprint = _fingerprint(inputs)
    earlier = _names_in(exports)
    if earlier and earlier[-1].endswith(fingerprint) and (newest := read_whole(exports.fetch(earlier[-1]))):
        return Export(exports.local / earlier[-1], newest, is_new=False)

    draft.mkdir(parents=True)
    with session as spark:
        files = write_contents(spark, inputs, draft)
    name = f"{int(earlier[-1][:6]) + 1 if earlier else 1:06d}-{fingerprint}"
    manifest = ExportManifest(1, name, format_timestamp(now_ms()), inputs.manifest.last_load, fingerprint, files)
    write_manifest(draft, manifest)
    folder = draft.rename(draft.with_name(name))
    sync_to_disk(folder.parent)
    exports.publish(name)
    return Export(folder, manifest, is_new=True)


def _fingerprint(inputs: Inputs) -> str:
    choices = {"export_format", "export_user_columns", "export_item_columns", "export_part_bytes"}
    facts = (
        _CONTENTS_VERSION,
        [load.number for load in inputs.manifest.loads],
        inputs.master.erased.read().latest_ms(),
        inputs.exclusions,
        inputs.settings.model_dump(include=choices) | {"kinds": inputs.kinds},
        inputs.cache.version("user") if any(map(is_looked_up, inputs.settings.export_user_columns)) else None,
    )
    return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()[:12]


def _names_in(exports: SharedFolder) -> list[str]:
    """Oldest first."""
    return sorted(filter(_EXPORT_NAME.fullmatch, exports.entries()))


def _uploaded(result: Export, exports: SharedFolder, recommender: Recommender, run: Run) -> Export:
    earlier = result.manifest.upload
    if earlier and (earlier.status, earlier.target) == ("started", recommender.target):
        return result
    upload = recommender.upload(result.folder, result.manifest)
    manifest = replace(result.manifest, upload=upload)
    write_manifest(result.folder, manifest)
    exports.publish(manifest.id)
    run.note(upload=msgspec.to_builtins(upload))
    if upload.status == "failed":
        raise ReelrankError(
            f"The upload to {upload.target} failed at {upload.detail}. "
            f"The export is kept in {result.folder}, and the next `reelrank export` tries again."
        )
    return result._replace(manifest=manifest)
