"""The demo: its data, then batch, stream, replay, web and what the features add, in one go."""

import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from pydantic import SecretStr

from reelrank.data_prep.detect.data_files import DataFile, open_data_files
from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.sources.download import DownloadFailed, fetch
from reelrank.data_prep.sources.paths import Source
from reelrank.data_prep.sources.sample import ATTRIBUTES, SEGMENTS, write_sample
from reelrank.data_prep.split import prep
from reelrank.data_prep.validate.row_reader import FileReader
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import now_ms
from reelrank.domain.wording import counted
from reelrank.runtime import Runtime
from reelrank.settings import EMBEDDED
from reelrank.system.files import write_atomically
from reelrank.system.java import find_java_home
from reelrank.system.network import free_port
from reelrank.warehouse.master.manifest import Origin
from reelrank.webapp.server import is_answering, listen, site_address

logger = logging.getLogger(__name__)

REPLAY_RATE = 10
_POLL_SECONDS = 0.2
HELD_BACK = 1000  # the newest ratings, or a tenth of a small set
_MAX_SPLIT_RATINGS = 2_000_000  # splitting copies the ratings, which is not worth a long wait


def run_demo(
    runtime: Runtime,
    data: Path | None,
    announce: Callable[[str], None],
    *,
    visitors: bool = False,
    keep_times: bool = False,
) -> None:
    """Calls `announce` with the site's address once it is up, and runs until interrupted."""
    # Whatever would stop the demo should do so before the batch, not after.
    find_java_home()
    if not runtime.settings.port or "port" not in runtime.settings.model_fields_set:
        runtime = runtime.with_settings(port=free_port(runtime.settings.port))
    listen(runtime.settings).close()

    if "log_level" not in runtime.settings.model_fields_set:  # the demo tells of its own steps, and the rest is noise
        runtime = runtime.with_settings(log_level="warning")
        for stage in "split", "validate", "load", *([] if data else ["detect"]):
            logging.getLogger(f"reelrank.data_prep.{stage}").setLevel(logging.WARNING)

    runtime, to_replay = load_demo_data(runtime, data)
    settings = runtime.settings
    with runtime.supervisor() as children, ExitStack() as stack:
        logger.info("Counting the votes with Spark. The site opens when that is done.")
        children.run("batch")
        children.start("serve")
        children.start("stream")
        while not is_answering(settings):
            children.check()
            time.sleep(_POLL_SECONDS)
        announce(site_address(settings))
        if to_replay:
            dated = "with their own times" if keep_times else "dated now, so that the charts of recent days fill"
            logger.info("Replaying the newest ratings, %d a second, %s.", REPLAY_RATE, dated)
            children.start("replay", str(to_replay), "--rate", str(REPLAY_RATE), *([] if keep_times else ["--as-now"]))
        ticks = [stack.enter_context(feature.beside_demo(runtime, children, visitors)) for feature in runtime.features]
        while True:
            children.check()
            for tick in filter(None, ticks):
                tick()
            time.sleep(_POLL_SECONDS)


def load_demo_data(runtime: Runtime, data: Path | None) -> tuple[Runtime, Path | None]:
    """Returns the runtime of the home that it went into, and the file of ratings held back for the stream."""
    origin: Origin
    path, origin = (data, "files") if data else _download_or_sample(runtime.settings.data_url, runtime.home.downloads)
    options = ReadOptions(kinds=runtime.settings.kinds)
    with open_data_files([path], options) as (files, _):
        runtime = _home_for(runtime, files)
        split_ms = _split_time(files, options)
        folder = runtime.home.root / "demo"
        rest = [file.text.source for file in files if isinstance(file.format, prep.NOT_PREPARED)]
        to_split = [file.text.source for file in files if file.text.source not in rest]
        is_split = split_ms is not None and _split_without_loss(to_split, split_ms, folder, options)
        paths = [folder / prep.GENRES_FILE, folder / prep.BATCH_FILE] if is_split else [path]
        report = ingest(runtime.master, paths, options, origin, logs=runtime.logs())
        if is_split and rest:
            ingest(runtime.master, rest, options, origin)
    if origin == "sample":
        segments, shown = runtime.settings.segments or SEGMENTS, runtime.settings.shown_attributes or ATTRIBUTES
        runtime = runtime.with_settings(segments=segments, shown_attributes=shown)
    ratings = report.tallies["ratings"]
    if report.load:
        logger.info("Loaded %s.", counted(ratings.accepted, "rating"))
    if ratings.rejected:
        logger.warning("Rejected %s. See `reelrank quarantine list`.", counted(ratings.rejected, "rating"))
    return runtime, folder / prep.STREAM_FILE if is_split else None


def _download_or_sample(url: str, folder: Path) -> tuple[Path, Origin]:
    try:
        return fetch(url, folder), "files"
    except DownloadFailed as error:
        logger.warning("%s\nUsing the built-in sample instead: real films, with generated ratings.", error)
        return write_sample(folder / "sample"), "sample"


def _home_for(runtime: Runtime, files: list[DataFile]) -> Runtime:
    """Two data sets use the same ids for different things, so they never share a home."""
    name = hashlib.sha256(" ".join(sorted(file.text.source.digest for file in files)).encode()).hexdigest()[:12]
    note = runtime.home.root / "demo" / "data_set"
    if not runtime.master.manifest().loads:
        write_atomically(note, name.encode())
    if note.exists() and note.read_text() == name:
        return runtime
    beside = runtime.home.root / "demos" / name
    logger.warning("%s holds other data, so this demo has a home of its own: %s", runtime.home.root, beside)
    return runtime.with_settings(home=beside, store=EMBEDDED, log=EMBEDDED, db=SecretStr(EMBEDDED), warehouse=None)


def _split_without_loss(sources: list[Source], split_ms: int, folder: Path, options: ReadOptions) -> bool:
    try:
        report = prep.prep(sources, split_ms, folder, options)
    except prep.CannotCarry:
        return False
    return not any(tally.rejected for tally in report.tallies.values())


def _split_time(files: list[DataFile], options: ReadOptions) -> int | None:
    """The time of the first rating to hold back, or None if the data should be ingested whole."""
    times = np.empty(0, np.int64)
    for file in files:
        if file.format.subject == "ratings":
            if file.format.scale != HALF_STARS or file.format.is_personal:  # prep's files would not say the scale
                return None
            for accepted, rejected, _ in FileReader(file, options, None, now_ms()).batches(quiet=True):
                # Ingested whole, bad rows reach the home's quarantine with their own line numbers.
                if len(rejected) or accepted["time_ms"].null_count or len(times) > _MAX_SPLIT_RATINGS:
                    return None
                times = np.append(times, accepted["time_ms"].to_numpy())
    held_back = min(HELD_BACK, len(times) // 10)
    return int(np.sort(times)[-held_back]) if held_back else None
