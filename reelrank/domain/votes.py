"""Which events count: the latest wins, unless it is excluded. hql/2_votes/ says the same in HQL.

An event's version packs its time and its rating into one integer, so that the rule is `max`: the later time wins, then
a withdrawal, then the higher rating. `max` ignores order and repetition, which is what makes duplicates, replays and
late events harmless. In the Hive tables, the version is the column `mark`.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    from numpy.typing import NDArray

CODES = 256
WITHDRAWN = CODES - 1

_AHEAD_MS = 1000  # a file's undated rows follow their receipt by a millisecond each, and must keep that order

Numbers = TypeVar("Numbers", int, "NDArray[Any]")


def counted_time(time_ms: Numbers, received_ms: Numbers) -> Numbers:
    """A stored event that is dated ahead counts as of its receipt, or it would beat the user's next one."""
    counted: Numbers = time_ms - (time_ms - received_ms) * (time_ms > received_ms + _AHEAD_MS)
    return counted


def event_version(time_ms: Numbers, steps: Numbers, is_withdrawal: Numbers) -> Numbers:
    """Of one event, or of whole columns. `steps` is 0 unless it is a rating."""
    version: Numbers = time_ms * CODES + steps + is_withdrawal * WITHDRAWN
    return version


def vote_version(time_ms: int, steps: int | None) -> int:
    """`steps` is None for a withdrawal."""
    return event_version(time_ms, steps or 0, steps is None)


def version_time_ms(version: int) -> int:
    return version // CODES


def not_before(version: int, time_ms: int) -> int:
    """The same event, dated no earlier than that."""
    return max(version, time_ms * CODES + version % CODES)


def version_steps(version: int) -> int | None:
    code = version % CODES
    return None if code == WITHDRAWN else code


def are_present(versions: Numbers) -> Any:
    """Whether the event removed nothing. For a column, it is a mask."""
    return versions % CODES != WITHDRAWN


def is_present(version: int | None) -> bool:
    """Whether there is a winning event, and it removed nothing."""
    return version is not None and are_present(version)


class Exclusion(NamedTuple):
    """An operator has set aside every event of this account from `start_ms` through `end_ms`."""

    user_id: str
    start_ms: int
    end_ms: int


class Excluded:
    def __init__(self, exclusions: Iterable[Exclusion]) -> None:
        self.windows: defaultdict[str, list[range]] = defaultdict(list)  # by user id
        for user_id, start_ms, end_ms in exclusions:
            self.windows[user_id].append(range(start_ms, end_ms + 1))

    def covers(self, user_id: str, time_ms: int) -> bool:
        return user_id in self.windows and any(time_ms in window for window in self.windows[user_id])

    def overlaps(self, other: Exclusion) -> bool:
        return any(
            own.start <= other.end_ms and other.start_ms < own.stop for own in self.windows.get(other.user_id, ())
        )
