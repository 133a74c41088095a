"""An ingest that leaves a record of its rows, and raises an alert if they are poor."""

from collections.abc import Sequence
from pathlib import Path

from reelrank.data_prep.ingest import IngestReport, ingest
from reelrank.data_prep.options import DEFAULT_OPTIONS, ReadOptions
from reelrank.db.database import Database
from reelrank.domain.errors import ReelrankError
from reelrank.domain.settings import Settings
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.quality import check_quality
from reelrank.monitoring.runs import recorded_run
from reelrank.warehouse.master import MasterData


def recorded_ingest(settings: Settings, paths: Sequence[Path], options: ReadOptions = DEFAULT_OPTIONS) -> IngestReport:
    database = Database(settings)
    alerts = Alerts(settings, database)
    source = ", ".join(path.name or str(path) for path in paths[:3]) + (" and more" if len(paths) > 3 else "")
    with recorded_run(database, "ingest", source=source) as run:
        try:
            report = ingest(MasterData(settings), paths, options)
        except ReelrankError as error:
            if all(path.exists() for path in paths):  # a mistyped name is no news to anyone else
                alerts.raise_once(f"run {run.id}", "refused", f"Nothing was loaded from {source}.", cause=str(error))
            raise
        run.note(load=report.load)
        run.note_rows(report.tallies)
    if report.load:
        check_quality(alerts, settings, f"run {run.id}", source, report.tallies)
    return report
