"""An ingest that leaves a record of its rows, and raises an alert if they are poor."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from reelrank.data_prep.ingest import IngestReport, ingest
from reelrank.data_prep.options import DEFAULT_OPTIONS, ReadOptions
from reelrank.data_prep.topic import ingest_topic, parse_topic
from reelrank.db.database import Database
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.tally import Tally
from reelrank.eventlog.connect import open_log
from reelrank.monitoring.alerts import Alerts, check_quality
from reelrank.monitoring.runs import recorded_run
from reelrank.settings import EMBEDDED, Settings
from reelrank.warehouse.master import MasterData


def recorded_ingest(settings: Settings, paths: Sequence[Path], options: ReadOptions = DEFAULT_OPTIONS) -> IngestReport:
    source = ", ".join(path.name or str(path) for path in paths[:3]) + (" and more" if len(paths) > 3 else "")
    remote_log = None if settings.log == EMBEDDED else partial(open_log, settings, patient=False)
    load = partial(ingest, MasterData(settings), paths, replace(options, kinds=settings.kinds), open_log=remote_log)
    if options.dry_run:
        return load()
    # A mistyped name is no news to anyone else.
    return _recorded(settings, source, load, alerts_if_refused=all(path.exists() for path in paths))


def recorded_topic_ingest(settings: Settings, url: str, options: ReadOptions = DEFAULT_OPTIONS) -> IngestReport:
    load = partial(ingest_topic, settings, parse_topic(url), options)
    return load() if options.dry_run else _recorded(settings, url, load, alerts_if_refused=True)


def _recorded(
    settings: Settings, source: str, load: Callable[[], IngestReport], *, alerts_if_refused: bool
) -> IngestReport:
    database = Database(settings)
    alerts = Alerts(settings, database)
    with recorded_run(database, "ingest", source=source) as run:
        try:
            report = load()
        except ReelrankError as error:
            if alerts_if_refused and not isinstance(error, Unavailable):
                alerts.raise_once(f"run {run.id}", "refused", f"Nothing was loaded from {source}.", cause=str(error))
            raise
        run.note(load=report.load, skipped_lines=report.skipped_lines)
        run.note_rows(report.tallies)
    if report.load:
        check_quality(alerts, settings, f"run {run.id}", source, _judged(report))
    return report


def _judged(report: IngestReport) -> dict[str, Tally]:
    """A film's further minutes count as duplicates, but are no sign of poor data. Nor are other requests."""
    watches = report.tallies["watches"]
    sound = watches.accepted + watches.duplicates + report.skipped_lines
    return report.tallies | {"watches": Tally(sound, 0, watches.rejected_by_reason)}
