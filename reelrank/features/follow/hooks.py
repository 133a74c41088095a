"""What `FEATURE` has the rest of reelrank call."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.domain.wording import counted
from reelrank.eventlog.base import distance, furthest
from reelrank.feature import DashboardData, StatusLine
from reelrank.features.follow.progress import Progress, lock_name, progress_document
from reelrank.features.follow.settings import FollowSettings
from reelrank.monitoring.problems import Problem
from reelrank.runtime import Runtime

_RESTART_SECONDS = 120
_SHOWN_MS = 7 * DAY_MS  # of a topic that is no longer followed


class _Followed(NamedTuple):
    progress: Progress
    is_running: bool
    is_in_settings: bool

    def facts(self, lag: int | None) -> dict[str, object]:
        own = {name: getattr(self.progress, name) for name in ("url", "topic", "relayed", "quarantined")}
        return own | {"running": self.is_running, "in_settings": self.is_in_settings, "lag": lag}

    @property
    def lag(self) -> int | None:
        """Only a running relay looks at the topic."""
        return self.progress.lag if self.is_running and self.progress.log_id else None


def commands(runtime: Runtime) -> list[str]:
    return [f"follow {arguments}" for arguments in runtime.settings.section(FollowSettings).follow]


def dashboard(runtime: Runtime) -> DashboardData:
    return DashboardData({"followed": []}, lambda: {"followed": [one.facts(one.lag) for one in _followed(runtime)]})


def status(runtime: Runtime) -> Iterator[StatusLine]:
    for one in _followed(runtime):
        progress, lag = one.progress, _lag_now(runtime, one.progress)
        state = "running" if one.is_running else "stopped"
        behind = "unknown" if lag is None else counted(lag, "record")
        text = f"{progress.url}: {state}, lag {behind}, {progress.quarantined:,} quarantined"
        yield StatusLine("follow", text, one.facts(lag))


def problems(runtime: Runtime) -> Iterator[Problem]:
    for progress, is_running, is_in_settings in _followed(runtime):
        if is_in_settings and not is_running:
            message = f"The topic {progress.topic} is not being followed, so its changes are not counted."
            remedy = "Start `reelrank up`. If that is running, its output has the cause."
            yield Problem("follow_stopped", "warning", message, remedy, _RESTART_SECONDS)
        if now_ms() - progress.trouble_ms < DAY_MS:
            remedy = "See `reelrank quarantine list`, and the output of `reelrank follow`."
            yield Problem("follow_incomplete", "warning", progress.trouble, remedy, 0)


def metrics(runtime: Runtime) -> Iterator[Metric]:
    lags = GaugeMetricFamily("reelrank_follow_lag_records", "Records of a followed topic that wait.", labels=["url"])
    for one in _followed(runtime):
        if one.lag is not None:
            lags.add_metric([one.progress.url], one.lag)
    yield lags


def _followed(runtime: Runtime) -> list[_Followed]:
    named = {url: Progress(url, "") for url in runtime.settings.section(FollowSettings).followed_urls()}
    known = named | progress_document(runtime.database).read()
    found = (_Followed(one, runtime.database.is_locked(lock_name(url)), url in named) for url, one in known.items())
    return [
        one for one in found if one.is_running or one.is_in_settings or now_ms() - one.progress.relayed_ms < _SHOWN_MS
    ]


def _lag_now(runtime: Runtime, progress: Progress) -> int | None:
    with suppress(ReelrankError):
        log_id, start, end = runtime.foreign_topic(progress.url.rpartition("/")[0], progress.topic).extent()
        return distance(furthest(start, progress.offsets) if log_id == progress.log_id else start, end)
    return None
