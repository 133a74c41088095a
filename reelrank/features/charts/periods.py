"""A movie's months as the API gives them, and as the bars and the line of its page's chart."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import msgspec

from reelrank.domain.scale import MICRO, Scale
from reelrank.domain.scores import displayed
from reelrank.serving.schema.timelines import as_date, triples

_FEWEST_BARS = 12
_MOST_BARS = 48
_MOST_TICKS = 5  # labels, which fit side by side on a phone
_TICK_MONTHS = (3, 6, *(12 * years for years in (1, 2, 5, 10, 20, 50, 100)))


class Month(msgspec.Struct):
    """`month` is YYYY-MM, in UTC."""

    month: str
    count: int
    average: float


class Bar(NamedTuple):
    label: str
    tick: str  # its label on the axis, if it has one
    votes: int
    average: float | None
    average_so_far: float | None


def months(row: bytes, scale: Scale) -> list[Month]:
    return [
        Month(f"{as_date(day):%Y-%m}", votes, displayed(_mean_micro(votes, steps, scale)))
        for day, votes, steps in triples(row).tolist()
    ]


def bars(row: bytes, scale: Scale) -> list[Bar]:
    """One for each month, or for each year if those would be too many. Periods without votes have theirs too."""
    counted = [(as_date(day), votes, steps) for day, votes, steps in triples(row).tolist()]
    numbers = [12 * day.year + day.month - 1 for day, _, _ in counted]
    if not numbers:
        return []
    length = 1 if numbers[-1] - numbers[0] < _MOST_BARS else 12
    last = numbers[-1] // length
    first = min(numbers[0] // length, last - _FEWEST_BARS + 1) if length == 1 else numbers[0] // length
    sums = dict.fromkeys(range(first, last + 1), (0, 0))
    for number, (_, votes, steps) in zip(numbers, counted, strict=True):
        sums[number // length] = sums[number // length][0] + votes, sums[number // length][1] + steps
    return list(_with_averages(sums, length, scale))


def _with_averages(sums: dict[int, tuple[int, int]], length: int, scale: Scale) -> Iterator[Bar]:
    all_votes = all_steps = 0
    every = next(months for months in _TICK_MONTHS if length <= months and len(sums) * length <= _MOST_TICKS * months)
    for period, (votes, steps) in sums.items():
        all_votes, all_steps = all_votes + votes, all_steps + steps
        start = date((month := period * length) // 12, month % 12 + 1, 1)
        label = f"{start:%b %Y}" if length == 1 else str(period)
        tick = "" if month % every else f"{start:%b}" if month % 12 else str(start.year)
        own, so_far = (
            _mean_micro(*pair, scale) / MICRO if pair[0] else None for pair in ((votes, steps), (all_votes, all_steps))
        )
        yield Bar(label, tick, votes, own, so_far)


def _mean_micro(votes: int, steps: int, scale: Scale) -> int:
    return scale.minimum_micro + steps * scale.step_micro // votes
