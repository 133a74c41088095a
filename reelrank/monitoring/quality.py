"""Data quality: an alert when too many of a run's rows are bad or repeated."""

from collections.abc import Mapping

from reelrank.domain.settings import Settings
from reelrank.domain.tally import Tally
from reelrank.monitoring.alerts import Alerts


def check_quality(alerts: Alerts, settings: Settings, key: str, source: str, tallies: Mapping[str, Tally]) -> None:
    """`source` names the input for people, and `key` tells this input from every other."""
    for subject, tally in tallies.items():
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(tally.rejected_by_reason.items()))
        faults = (
            (
                "rejected",
                tally.rejected,
                settings.alert_rejected_share,
                f" ({reasons}). See `reelrank quarantine list`",
            ),
            ("duplicates", tally.duplicates, settings.alert_duplicate_share, ""),
        )
        for fault, count, most, more in faults:
            if count > most * tally.read:
                alerts.raise_once(
                    f"{key}:{subject}:{fault}",
                    "data_quality",
                    f"{source}: {count:,} of {tally.read:,} {subject} ({count / tally.read:.0%}) were {fault}{more}.",
                    source=source,
                    subject=subject,
                    reasons=tally.rejected_by_reason,
                    **tally.summary(),
                )
