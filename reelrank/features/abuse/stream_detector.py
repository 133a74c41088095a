"""Detecting attacks beside the stream: recent votes, in event time, against the normal that the live generation holds.

It reads the log by itself, in a thread of the job, so it delays no vote. It stores nothing: a restart reads the log's
last events again.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress

import numpy as np

from reelrank.domain.errors import Unavailable
from reelrank.domain.votes import CODES, Excluded, is_present, version_time_ms
from reelrank.eventlog.base import EventLog, EventsLost, Extent, Offsets, distance, furthest
from reelrank.features.abuse.anomalies import Anomaly, movie_name
from reelrank.features.abuse.attacks import Account, ObservedBurst, attack_anomalies
from reelrank.features.abuse.bursts import Integers, SiteNormal, find_bursts
from reelrank.features.abuse.settings import DetectionSettings
from reelrank.serving.schema.generation import TableName, Tables, read_exclusions
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.schema.movie_rows import read_histograms, scan_counts
from reelrank.serving.schema.standings import read_standings
from reelrank.serving.schema.user_rows import read_versions
from reelrank.serving.store.base import NoSuchTable, Store
from reelrank.warehouse.master.master_data import MasterData

logger = logging.getLogger(__name__)

LOOK_SECONDS = 5
MAX_BUSY_SHARE = 0.05  # of the job's time


class StreamDetector:
    def __init__(
        self,
        settings: DetectionSettings,
        master: MasterData,
        store: Store,
        log: EventLog,
        report: Callable[[Anomaly], object],
    ) -> None:
        self._settings, self._store, self._log = settings, store, log
        self._report = report
        self._master = master
        self._due = 0.0
        self._start_afresh(None)

    def look_if_due(self) -> None:
        if (started := time.monotonic()) >= self._due:
            self.look()
            self._due = started + max(LOOK_SECONDS, (time.monotonic() - started) / MAX_BUSY_SHARE)

    def look(self) -> None:
        """At the movies that have had votes since the last time. A part that is down only puts that off."""
        try:
            if self._settings.attack_watch_events and (generation := Generations(self._store).live()):
                tables = Tables(self._store, generation)
                self._take_in(tables)
                self._judge(tables)
        except (Unavailable, NoSuchTable, EventsLost) as error:
            logger.warning("The watch for attacks will try again. %s", error)

    def _start_afresh(self, generation_id: str | None) -> None:
        """A new generation has a new normal, and may have other exclusions or lack an erased user."""
        self._generation_id = generation_id
        self._recent = RecentVotes(self._settings.attack_watch_events)
        self._read: Offsets = {}
        self._changed: set[str] = set()
        self._site_histogram: list[int] | None = None
        self._times: list[int] = []  # the earliest and the latest

    def _take_in(self, tables: Tables) -> None:
        if tables.generation.id != self._generation_id:
            self._start_afresh(tables.generation.id)
        applied, extent, scale = tables.progress().offsets, self._log.extent(), tables.generation.scale
        if extent.log_id != tables.generation.archived.log_id or distance(extent.end, applied):
            return  # the job reports this
        if not distance(start := self._first_to_read(applied, extent), applied):
            return
        excluded = Excluded(read_exclusions(tables))
        for event in self._log.events(start, furthest(start, applied), scale):
            if event.section == "votes" and not excluded.covers(event.user_id, event.time_ms):
                self._changed.add(movie_id := tables.aliases.get(event.movie_id, event.movie_id))
                self._recent.add(event.user_id, movie_id, event.version(scale))
                times = [event.time_ms, *self._times]
                self._times = [min(times), max(times)]
        self._read = applied

    def _first_to_read(self, applied: Offsets, extent: Extent) -> Offsets:
        """Of a backlog, only as much as there is room for."""
        start = furthest(self._read, extent.start)
        share = min(1, self._settings.attack_watch_events / max(1, distance(start, applied)))
        return furthest(start, {part: end - round((end - start.get(part, 0)) * share) for part, end in applied.items()})

    def _judge(self, tables: Tables) -> None:
        crowded = [movie for movie in self._changed if self._recent.count(movie) >= self._settings.attack_min_accounts]
        seen = list(self._observed_bursts(tables, crowded)) if crowded else []
        for anomaly in attack_anomalies(seen, tables.generation.scale, partial(movie_name, self._store)):
            self._report(anomaly)
        self._changed.clear()

    def _observed_bursts(self, tables: Tables, movie_ids: list[str]) -> Iterator[ObservedBurst]:
        site, fewest = self._site_normal(tables), self._settings.attack_min_accounts
        for movie_id, histogram in read_histograms(tables, movie_ids).items():
            scan = partial(find_bursts, histogram=np.array(histogram), site=site, min_votes=fewest)
            user_ids, times, steps = self._recent.winners(movie_id)
            if not any(scan(times, steps)):  # as nearly always, and then no account need be read
                continue
            counts = self._which_count(tables, user_ids, times)
            user_ids, times, steps = list(compress(user_ids, counts)), times[counts], steps[counts]
            for burst in scan(times, steps):
                voters = ((user_ids[index], int(times[index])) for index in np.flatnonzero(burst.holds(times, steps)))
                accounts = [account for voter in voters if (account := _account(tables, *voter))]
                yield ObservedBurst(movie_id, burst, accounts)

    def _which_count(self, tables: Tables, user_ids: list[str], times: Integers) -> list[bool]:
        """The log has the votes of banned and erased accounts too."""
        banned = {user_id for user_id, own in read_standings(tables, user_ids, 0).items() if own.is_banned}
        erased = self._master.erased.read()
        return [not (one in banned or erased.covers(one, at)) for one, at in zip(user_ids, times.tolist(), strict=True)]

    def _site_normal(self, tables: Tables) -> SiteNormal:
        if self._site_histogram is None:
            total = np.zeros(tables.generation.scale.levels, np.int64)
            for _, counts in scan_counts(tables):
                total += counts.histogram
            self._site_histogram = total.tolist()
        times = [*self._times, *(end for load in self._master.manifest().loads for end in load.time_range_ms or ())]
        return SiteNormal(self._site_histogram, max(times) - min(times))


def _account(tables: Tables, user_id: str, voted_ms: int) -> Account | None:
    versions = read_versions(tables[TableName.HISTORY], user_id, "votes").values()
    times = [version_time_ms(version) for version in versions]
    return Account(user_id, voted_ms, min(times), max(times)) if times else None


class RecentVotes:
    """The oldest arrivals go as new ones come. Their own times play no part in that, so a late vote is judged too."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._arrivals: deque[str] = deque()  # movie ids
        self._by_movie: dict[str, deque[tuple[str, int]]] = {}

    def add(self, user_id: str, movie_id: str, version: int) -> None:
        self._arrivals.append(movie_id)
        self._by_movie.setdefault(movie_id, deque()).append((user_id, version))
        if len(self._arrivals) > self._capacity:
            self._by_movie[oldest := self._arrivals.popleft()].popleft()
            if not self._by_movie[oldest]:
                del self._by_movie[oldest]

    def count(self, movie_id: str) -> int:
        return len(self._by_movie.get(movie_id, ()))

    def winners(self, movie_id: str) -> tuple[list[str], Integers, Integers]:
        """Each account's latest vote, unless it is withdrawn: the accounts, times and steps."""
        latest = dict(sorted(self._by_movie[movie_id], key=lambda vote: vote[1]))
        in_force = {user_id: version for user_id, version in latest.items() if is_present(version)}
        times, steps = np.divmod(np.fromiter(in_force.values(), np.int64), CODES)
        return list(in_force), times, steps
