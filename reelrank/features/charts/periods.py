"""A movie's months as the API gives them, and as the bars and the line of its page's chart."""

import math
from typing import NamedTuple

import msgspec

from reelrank.domain.scale import MICRO, Scale
from reelrank.domain.scores import displayed
from reelrank.domain.times import as_date
from reelrank.serving.schema.timelines import triples

_MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"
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
    """Of a period with votes. Its place is in hundredths of the chart."""

    label: str
    votes: int
    average: float
    x: float
    height: float


class Chart(NamedTuple):
    """`dots` and `line` are SVG: each period's average, and that of all votes so far."""

    bars: list[Bar]
    bar_width: float
    most_votes: int
    lowest_rating: float
    dots: str
    line: str
    ticks: dict[float, str]  # by x


def months(row: bytes, scale: Scale) -> list[Month]:
    return [
        Month(f"{as_date(day):%Y-%m}", votes, displayed(_mean_micro(votes, steps, scale)))
        for day, votes, steps in triples(row).tolist()
    ]


def chart(row: bytes, scale: Scale) -> Chart | None:
    """It goes by month, or by year if those would be too many. Periods without votes leave gaps."""
    if not row:
        return None
    length, periods, sums = _periods(row)
    width, most = 100 / len(periods), max(votes for votes, _ in sums.values())
    averages = {period: _mean_micro(*own, scale) / MICRO for period, own in sums.items()}
    low = max(scale.minimum, math.floor(min(*averages.values(), scale.maximum - 1)))

    def x(period: int, share: float = 0.5) -> float:
        return round((period - periods.start + share) * width, 2)

    def y(average: float) -> str:
        return f"{100 * (scale.maximum - average) / (scale.maximum - low):.2f}"

    bars, dots, line, all_votes, all_steps = [], [], [], 0, 0
    for (period, (votes, steps)), following in zip(sums.items(), [*sums, periods.stop][1:], strict=True):
        all_votes, all_steps = all_votes + votes, all_steps + steps
        label = f"{_MONTHS[period % 12]} {period // 12}" if length == 1 else str(period)
        bars.append(Bar(label, votes, averages[period], x(period, 0.1), round(max(100 * votes / most, 2), 2)))
        dots.append(f"M{x(period)} {y(averages[period])}h0.001")
        so_far = y(_mean_micro(all_votes, all_steps, scale) / MICRO)
        line += [f"{x(one)},{so_far}" for one in (period, following - 1)]  # it is level across a gap
    ticks = {x(period): label for period, label in _ticks(periods, length).items()}
    return Chart(bars, round(0.8 * width, 2), most, low, "".join(dots), " ".join(line), ticks)


def _periods(row: bytes) -> tuple[int, range, dict[int, tuple[int, int]]]:
    """Their length in months, their numbers since the year 0, and the votes and steps of those that have any."""
    counted = [(as_date(day), votes, steps) for day, votes, steps in triples(row).tolist()]
    numbers = [12 * day.year + day.month - 1 for day, _, _ in counted]
    length = 1 if numbers[-1] - numbers[0] < _MOST_BARS else 12
    last = numbers[-1] // length
    first = min(numbers[0], last - _FEWEST_BARS + 1) if length == 1 else numbers[0] // length
    sums: dict[int, tuple[int, int]] = {}
    for number, (_, votes, steps) in zip(numbers, counted, strict=True):
        earlier_votes, earlier_steps = sums.get(number // length, (0, 0))
        sums[number // length] = earlier_votes + votes, earlier_steps + steps
    return length, range(first, last + 1), sums


def _ticks(periods: range, length: int) -> dict[int, str]:
    """The labels on the axis, by period."""
    every = next(one for one in _TICK_MONTHS if length <= one and len(periods) * length <= _MOST_TICKS * one)
    starts = {period: period * length for period in periods if not period * length % every}
    return {period: _MONTHS[month % 12] if month % 12 else str(month // 12) for period, month in starts.items()}


def _mean_micro(votes: int, steps: int, scale: Scale) -> int:
    return scale.minimum_micro + steps * scale.step_micro // votes
