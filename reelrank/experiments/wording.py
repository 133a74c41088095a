"""Durations and results, as people write and read them."""

import re

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import DAY_MS
from reelrank.experiments.state import Comparison

_UNITS_MS = {"d": DAY_MS, "h": 3_600_000, "m": 60_000, "s": 1000}
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *(d|days?|h|hours?|m|min|minutes?|s|sec|seconds?)")
_LONGEST_MS = 365 * DAY_MS


def parse_duration(text: str) -> int:
    """In milliseconds."""
    match = _DURATION.fullmatch(text.strip().lower())
    if not match or (duration_ms := round(float(match[1]) * _UNITS_MS[match[2][0]])) > _LONGEST_MS:
        raise ReelrankError(f"{text[:40]!r} is not a duration of up to a year. Write it as 30s, 10m, 6h or 2d.")
    return duration_ms


def describe_duration(duration_ms: int) -> str:
    unit = next((unit for unit, length in _UNITS_MS.items() if duration_ms >= length), "s")
    return f"{round(duration_ms / _UNITS_MS[unit], 1):g} {'min' if unit == 'm' else unit}"


def describe_comparison(comparison: Comparison) -> str:
    if comparison.verdict == "invalid":
        return "invalid, since the arms' sizes are not as planned"
    if comparison.difference is None or comparison.low is None or comparison.high is None:
        return comparison.verdict
    difference, low, high = (100 * value for value in (comparison.difference, comparison.low, comparison.high))
    return f"{comparison.verdict}, {difference:+.1f} points ({low:+.1f} to {high:+.1f})"
