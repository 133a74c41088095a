"""An ingest that leaves a record of its rows, and raises an alert if they are poor."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from reelrank.data_prep.load.ingest import IngestReport, ingest
from reelrank.data_prep.load.topic import ingest_topic, parse_topic
from reelrank.data_prep.options import DEFAULT_OPTIONS, ReadOptions
from reelrank.data_prep.sources.postgres import PostgresRows
from reelrank.domain.errors import Reason, ReelrankError, Unavailable
from reelrank.domain.tally import Tally
from reelrank.monitoring.runs import recorded_run
from reelrank.runtime import Runtime


def recorded_ingest(runtime: Runtime, paths: Sequence[Path], options: ReadOptions = DEFAULT_OPTIONS) -> IngestReport:
    source = ", ".join(path.name or str(path) for path in paths[:3]) + (" and more" if len(paths) > 3 else "")
    load = partial(ingest, runtime.master, paths, replace(options, kinds=runtime.settings.kinds), logs=runtime.logs())
    if options.dry_run:
        return load()
    # A mistyped name is no news to anyone else.
    return _recorded(runtime, source, load, alerts_if_refused=all(path.exists() for path in paths))


def recorded_topic_ingest(runtime: Runtime, url: str, options: ReadOptions = DEFAULT_OPTIONS) -> IngestReport:
    topic = parse_topic(url)
    load = partial(ingest_topic, runtime.master, topic, partial(runtime.foreign_topic, *topic), options)
    return load() if options.dry_run else _recorded(runtime, url, load, alerts_if_refused=True)


def recorded_postgres_ingest(runtime: Runtime, rows: PostgresRows, options: ReadOptions) -> IngestReport:
    def load() -> IngestReport:
        with rows.copied() as source:
            return ingest(runtime.master, [source], options, logs=runtime.logs())

    return load() if options.dry_run else _recorded(runtime, rows.name, load, alerts_if_refused=True)


def _recorded(
    runtime: Runtime, source: str, load: Callable[[], IngestReport], *, alerts_if_refused: bool
) -> IngestReport:
    alerts = runtime.alerts
    with recorded_run(runtime.database, "ingest", source=source) as run:
        try:
            report = load()
        except ReelrankError as error:
            if alerts_if_refused and not isinstance(error, Unavailable):
                alerts.raise_once(f"run {run.id}", "refused", f"Nothing was loaded from {source}.", cause=str(error))
            raise
        run.note(load=report.load, skipped_lines=report.skipped_lines)
        run.note_rows(report.tallies)
    if report.load:
        alerts.check_quality(f"run {run.id}", source, _judged(report))
    return report


def _judged(report: IngestReport) -> dict[str, Tally]:
    """A film's further minutes, other requests and a list's unrated films are no sign of poor data."""
    watches = report.tallies["watches"]
    sound = watches.accepted + watches.duplicates + report.skipped_lines
    ratings = report.tallies["ratings"]
    ratings -= Tally(rejected_by_reason={Reason.NO_RATING.value: ratings.rejected})
    return report.tallies | {"ratings": ratings, "watches": Tally(sound, 0, watches.rejected_by_reason)}
