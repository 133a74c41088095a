"""The latest-wins rule.

A mark packs an event's time and its rating into one integer, so that the rule is `max`: the later
time wins, then a withdrawal, then the higher rating. `max` ignores order and repetition, which is
what makes duplicates, replays and late events harmless. hql/marked_events.hql packs the same way.
"""

CODES = 256
WITHDRAWN = CODES - 1


def vote_mark(time_ms: int, steps: int | None) -> int:
    """`steps` is None for a withdrawal."""
    return time_ms * CODES + (WITHDRAWN if steps is None else steps)


def watch_mark(time_ms: int) -> int:
    return time_ms * CODES


def mark_time_ms(mark: int) -> int:
    return mark // CODES


def mark_steps(mark: int) -> int | None:
    code = mark % CODES
    return None if code == WITHDRAWN else code
