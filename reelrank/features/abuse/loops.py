"""Finds feedback loops in daily counts of what was recommended and what was then watched or rated."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reelrank.domain.times import DAY_MS, format_timestamp
from reelrank.features.abuse.anomalies import Anomaly, Namer

FEEDBACK_LOOP = "feedback_loop"
MIN_DAILY_USERS = 50
MIN_UPTAKE = 30

_LASTING_DAYS = 3
_MEMORY_DAYS = 28
_PERIOD_DAYS = 7
_FOLD = 2.0  # the least change in exposure and in uptake
_MIN_Z = 5.0
_MIN_EXPLAINED = 0.75
_MAX_APPEAL_CHANGE = 1.5


class Day(NamedTuple):
    """An exposure is one movie shown to one user, however often that day."""

    number: int  # since 1970
    users: int  # who were served
    exposures: int
    same_movie_pairs: int  # ordered pairs of exposures

    @property
    def breadth(self) -> float:
        """How many equally shown movies would be as varied. Counting pairs keeps it free of the day's traffic."""
        return self.exposures * (self.exposures - 1) / max(self.same_movie_pairs, 1)


class MovieDays(NamedTuple):
    """Each has a count of users for every `Day`."""

    exposures: NDArray[np.int64]
    uptake: NDArray[np.int64]  # who watched or rated it
    led: NDArray[np.int64]  # and had just been shown it


def narrowings(days: Sequence[Day], fall: float) -> Iterator[Anomaly]:
    """One for each spell in which the lists stayed narrower, by the share `fall`, than on a day of the month before."""
    spells: list[tuple[Day, Day]] = []
    for last in range(_LASTING_DAYS, len(days)):
        first = last - _LASTING_DAYS + 1
        widest = max(days[max(0, first - _MEMORY_DAYS) : first], key=lambda day: day.breadth)
        if max(day.breadth for day in days[first : last + 1]) <= (1 - fall) * widest.breadth:
            if spells and spells[-1][1] == days[last - 1]:
                widest = spells.pop()[0]
            spells.append((widest, days[last]))
    for before, after in spells:
        message = (
            f"Feedback loop: recommendations have narrowed from the equivalent of {before.breadth:,.0f} movies on "
            f"{_date(before)} to {after.breadth:,.0f} on {_date(after)}."
        )
        evidence = {"pattern": "narrowing", "breadth": [round(before.breadth, 1), round(after.breadth, 1)]}
        yield Anomaly(FEEDBACK_LOOP, None, *_window(before, after), {}, message, evidence)


def following_exposure(movie_id: str, days: Sequence[Day], movie: MovieDays, name: Namer) -> Anomaly | None:
    """Its sharpest rise or fall, from one week to a later one, that its exposure explains and its appeal does not."""
    if (period := min(_PERIOD_DAYS, len(days) // 2)) < _LASTING_DAYS:
        return None
    users, exposures, uptake, led = (
        np.convolve(counts, np.ones(period), "valid") for counts in ([day.users for day in days], *movie)
    )
    # Every pair of periods that do not overlap, both ways round: `low` has the less exposure.
    starts = np.arange(len(users))
    apart = np.abs(starts[:, None] - starts)
    low, high = np.nonzero((apart >= period) & (apart <= _MEMORY_DAYS))
    shown, taken, taken_as_led = exposures / users, uptake / users, led / users
    change = taken[high] - taken[low]
    z = change / np.sqrt((uptake[low] + uptake[high] + 1) / (users[low] * users[high]))
    # A real hit is also taken up more by those who are shown it, and by those who are not.
    quiet = movie.exposures / [day.users for day in days] <= shown[high, None] / _FOLD
    led_when_quiet = quiet @ movie.led
    at_high_rate = quiet @ movie.exposures * led[high] / np.maximum(exposures[high], 1)
    same_appeal = at_high_rate <= _MAX_APPEAL_CHANGE * (led_when_quiet + 2 * np.sqrt(led_when_quiet) + 2)
    explained = taken_as_led[high] - taken_as_led[low] >= _MIN_EXPLAINED * change
    large = (shown[high] >= _FOLD * shown[low]) & (taken[high] >= _FOLD * taken[low]) & (uptake[high] >= MIN_UPTAKE)
    z = np.where(same_appeal & explained & large, z, 0)
    if z[best := z.argmax()] < _MIN_Z:
        return None

    pair = sorted((low[best], high[best]))
    pattern = "rise" if low[best] < high[best] else "fall"
    first, last = days[pair[0]], days[pair[1] + period - 1]
    message = (
        f"Feedback loop: the {pattern} of {name(movie_id)} follows its own exposure. "
        f"From {_date(first)} to {_date(last)} it went "
        f"from {shown[pair[0]]:.1%} to {shown[pair[1]]:.1%} of users' lists, and from {uptake[pair[0]]:,.0f} to "
        f"{uptake[pair[1]]:,.0f} viewers in {period} days, while its appeal explains little of that."
    )
    counts = {"users": users, "exposures": exposures, "uptake": uptake, "uptake_after_exposure": led}
    evidence = {"pattern": pattern, "z": round(float(z[best]), 1), "period_days": period}
    evidence |= {label: [int(count) for count in values[pair]] for label, values in counts.items()}
    return Anomaly(FEEDBACK_LOOP, movie_id, *_window(first, last), {}, message, evidence)


def _window(first: Day, last: Day) -> tuple[int, int]:
    return first.number * DAY_MS, (last.number + 1) * DAY_MS - 1


def _date(day: Day) -> str:
    return format_timestamp(day.number * DAY_MS)[:10]
