"""Finds bursts of one-sided votes on a movie. Both layers call this, on plain arrays.

A burst must be unusual twice over: far more low (or high) votes than the movie's pace explains, and a far greater share
of them than among its other votes. A premiere has only the first, and a run of luck only the second.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, xlogy

from reelrank.domain.times import DAY_MS

LONGEST_MS = 7 * DAY_MS
MIN_OTHER_VOTES = 10  # with fewer outside the window, a movie has no normal to depart from

_SHORTEST_MS = 600_000
_WIDTHS_MS = np.geomspace(_SHORTEST_MS, LONGEST_MS, 11).astype(np.int64)
_LOW_END, _HIGH_END = 0.4, 0.75  # of the scale: how far from its ends a pushing vote can lie
_PRIOR_VOTES = 4  # the weight of the site's habits in a movie's normal
_MIN_PACE_EVIDENCE = 15.0  # log-likelihood ratios
_MIN_SHARE_EVIDENCE = 3.0
_CROWD_MS, _SMALL_CROWD, _CROWD_PENALTY = DAY_MS, 5, 4.0
_MIN_ODDS_RATIO = 5.0
_MIN_SHIFT = 0.35  # of the mean, in standard deviations of the movie's votes
_MAX_BURSTS = 20

Integers = NDArray[np.int64]
_Numbers = NDArray[np.floating[Any]]


class SiteNormal(NamedTuple):
    histogram: list[int]  # of all votes
    span_ms: int  # from the first to the last


class Burst(NamedTuple):
    """The votes from `start_ms` through `end_ms` with steps from `lowest` through `highest`."""

    is_up: bool
    start_ms: int
    end_ms: int
    lowest: int
    highest: int
    votes: int
    expected: float  # of those, on a normal day
    mean_steps: float
    usual_steps: float
    evidence: float
    is_amid_news: bool  # others voted around it, and a week has not passed since

    def holds(self, times: Integers, steps: Integers) -> NDArray[np.bool_]:
        return (self.start_ms <= times) & (times <= self.end_ms) & (self.lowest <= steps) & (steps <= self.highest)


def find_bursts(
    times: Integers, steps: Integers, histogram: Integers, site: SiteNormal, min_votes: int
) -> Iterator[Burst]:
    """Strongest first. The votes are one for each account, and may be only the recent ones of those in `histogram`."""
    order = np.argsort(times, kind="stable")
    times, steps = times[order], steps[order]
    histogram = np.maximum(histogram, np.bincount(steps, minlength=len(histogram)))
    for _ in range(_MAX_BURSTS):
        if not len(_crowded_starts(times, min_votes)):
            return
        scans = (_Scan(times, steps, histogram, site, side, min_votes) for side in _sides(len(histogram)))
        if not (bursts := [burst for scan in scans if (burst := scan.strongest())]):
            return
        yield (burst := max(bursts, key=lambda burst: burst.evidence))
        # Taken out, so that it neither hides a smaller one nor makes honest votes look odd.
        taken = burst.holds(times, steps)
        histogram = histogram - np.bincount(steps[taken], minlength=len(histogram))
        times, steps = times[~taken], steps[~taken]


def _sides(levels: int) -> list[range]:
    """Each is a meaning of "low" or "high", in steps. A fine scale gets no more of them than a coarse one."""
    top, stride = levels - 1, max(1, levels // 10)
    low = [range(edge + 1) for edge in range(0, math.floor(_LOW_END * top) + 1, stride)]
    return low + [range(edge, levels) for edge in range(top, math.ceil(_HIGH_END * top) - 1, -stride)]


def _crowded_starts(times: Integers, votes: int) -> NDArray[np.intp]:
    return np.flatnonzero(times[votes - 1 :] - times[: max(0, len(times) - votes + 1)] <= LONGEST_MS)


class _Scan:
    """A scan statistic over the windows that begin and end with a vote on one side."""

    def __init__(
        self, times: Integers, steps: Integers, histogram: Integers, site: SiteNormal, side: range, min_votes: int
    ) -> None:
        self._times, self._steps, self._histogram = times, steps, histogram
        self._site, self._side, self._min_votes = site, side, min_votes
        self._sided = times[(side.start <= steps) & (steps < side.stop)]
        self._total, self._total_sided = int(histogram.sum()), int(histogram[side.start : side.stop].sum())
        self._site_share = (sum(site.histogram[side.start : side.stop]) + 1) / (sum(site.histogram) + 2)

    def strongest(self) -> Burst | None:
        if not len(starts := _crowded_starts(self._sided, self._min_votes)):
            return None
        ends = np.searchsorted(self._sided, self._sided[starts] + _WIDTHS_MS[:, None], "right") - 1
        if not (best := self._best(np.broadcast_to(starts, ends.shape).ravel(), ends.ravel())):
            return None
        # The widths are coarse, so each edge in turn moves to where it fits best.
        for _ in range(2):
            ends = np.arange(best[0], np.searchsorted(self._sided, self._sided[best[0]] + LONGEST_MS, "right"))
            best = self._best(np.full_like(ends, best[0]), ends) or best
            starts = np.arange(np.searchsorted(self._sided, self._sided[best[1]] - LONGEST_MS), best[1] + 1)
            best = self._best(starts, np.full_like(starts, best[1])) or best
        return self._burst(*best)

    def _best(self, first: Integers, last: Integers) -> tuple[int, int, float, float] | None:
        """Of the windows between these sided votes that are unusual: its ends, its expected votes and its evidence."""
        full = last - first + 1 >= self._min_votes
        first, last = first[full], last[full]
        start, end = self._sided[first], self._sided[last]
        votes, inside = _count(self._sided, start, end), _count(self._times, start, end)
        outside = self._total - inside
        usual = self._total_sided - votes + _PRIOR_VOTES * self._site_share
        rest = outside + _PRIOR_VOTES - usual
        odd = np.flatnonzero(
            (outside >= MIN_OTHER_VOTES) & (votes * rest >= _MIN_ODDS_RATIO * usual * (inside - votes))
        )
        if not len(odd):
            return None
        start, end, votes, inside = start[odd], end[odd], votes[odd], inside[odd]
        usual, rest = usual[odd], rest[odd]

        length = np.maximum(end - start, _SHORTEST_MS)
        pace = np.maximum(self._pace_beside(start, end, length), self._pace_beside(start, end, LONGEST_MS))
        pace = np.maximum(pace, outside[odd] / max(self._site.span_ms, LONGEST_MS))
        expected = (pace * length + inside - votes) * usual / (usual + rest)
        of_pace = np.where(votes > expected, votes * np.log(votes / expected) - votes + expected, 0)
        of_share = _share_evidence(votes, inside - votes, usual, rest)
        # Amid a crowd there are many windows to choose from, and one of them will look one-sided by luck.
        crowd = _count(self._times, start - _CROWD_MS, end + _CROWD_MS) - votes
        needed = _MIN_SHARE_EVIDENCE + _CROWD_PENALTY * np.log1p(crowd / _SMALL_CROWD)
        evidence = np.where((of_pace >= _MIN_PACE_EVIDENCE) & (of_share >= needed), of_pace, 0)
        if not evidence[best := evidence.argmax()]:
            return None
        return int(first[odd[best]]), int(last[odd[best]]), float(expected[best]), float(evidence[best])

    def _pace_beside(self, start: Integers, end: Integers, reach: Integers | int) -> _Numbers:
        """Votes a millisecond, on the busier side of each window."""
        before, after = _count(self._times, start - reach, start - 1), _count(self._times, end + 1, end + reach)
        pace: _Numbers = np.maximum(before, after) / reach
        return pace

    def _burst(self, first: int, last: int, expected: float, evidence: float) -> Burst | None:
        start, end, side = int(self._sided[first]), int(self._sided[last]), self._side
        inside = self._steps[(start <= self._times) & (self._times <= end)]
        pushing = inside[(side.start <= inside) & (inside < side.stop)]
        levels = np.arange(len(self._histogram))
        others = self._histogram - np.bincount(inside, minlength=len(levels))
        usual, mean, is_up = float(np.average(levels, weights=others)), float(pushing.mean()), side.start > 0
        spread = math.sqrt(np.average((levels - usual) ** 2, weights=others))
        if (mean - usual if is_up else usual - mean) <= _MIN_SHIFT * spread:
            return None  # a crowd that gives a movie its usual rating moves nothing
        around = self._times[self._times >= start - LONGEST_MS]
        is_amid_news = bool(around[-1] <= end + LONGEST_MS and len(around) - len(pushing) >= _SMALL_CROWD)
        return Burst(is_up, start, end, side[0], side[-1], len(pushing), expected, mean, usual, evidence, is_amid_news)


def _count(times: Integers, start: Integers, end: Integers) -> Integers:
    return np.searchsorted(times, end, "right") - np.searchsorted(times, start)


def _share_evidence(sided: Integers, others: Integers, usual: _Numbers, rest: _Numbers) -> _Numbers:
    """For the window's own share against the movie's, which few votes leave uncertain: a beta-binomial."""
    share = sided / (sided + others)
    as_usual = betaln(usual + sided, rest + others) - betaln(usual, rest)
    evidence: _Numbers = xlogy(sided, share) + xlogy(others, 1 - share) - as_usual
    return evidence
