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


class Month(msgspec.Struct):
    """`month` is YYYY-MM, in UTC."""

    month: str
    count: int
    average: float


class Bar(NamedTuple):
    label: str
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
    for period, (votes, steps) in sums.items():
        all_votes, all_steps = all_votes + votes, all_steps + steps
        label = f"{date(period // 12, period % 12 + 1, 1):%b %Y}" if length == 1 else str(period)
        own, so_far = (
            _mean_micro(*pair, scale) / MICRO if pair[0] else None for pair in ((votes, steps), (all_votes, all_steps))
        )
        yield Bar(label, votes, own, so_far)


def _mean_micro(votes: int, steps: int, scale: Scale) -> int:
    return scale.minimum_micro + steps * scale.step_micro // votes
