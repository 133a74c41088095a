"""Failures that a user can act on. Anything else is a bug and keeps its traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

_REASON_LENGTH = 300
_CAUSE = re.compile(r"\w+(?:Error|Exception): .+")


class ReelrankError(Exception):
    """Its message gives the cause and the remedy, in a line or two."""


class Unavailable(ReelrankError):
    """A part (`log`, `store`) cannot be reached just now. Trying again later may work."""

    def __init__(self, part: str, message: str) -> None:
        super().__init__(part, message)
        self.part = part
        self.message = message

    def __str__(self) -> str:
        return self.message


class Superseded(ReelrankError):
    """A job lost its lock, and another has gone on without it."""

    def __init__(self, work: str) -> None:
        super().__init__(f"This job was paused or cut off, and another took over {work}. Run it again if need be.")


class Unknown(ReelrankError):
    """What a request names does not exist."""


class Conflict(ReelrankError):
    """A request is sound, but cannot be carried out as things stand."""


class InvalidValue(ReelrankError):
    """One named field of a request or an event is at fault."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.field} {self.problem}"


class Reason(StrEnum):
    """Why a row of a file or of the log was quarantined. These values are stored."""

    MALFORMED = "malformed"
    BAD_USER_ID = "bad_user_id"
    BAD_MOVIE_ID = "bad_movie_id"
    BAD_RATING = "bad_rating"
    NO_RATING = "no_rating"  # a film on someone's list, which they have not rated
    OFF_SCALE = "rating_off_scale"
    BAD_TIME = "bad_time"
    FUTURE_TIME = "time_in_future"
    UNKNOWN_VERSION = "unknown_version"
    UNKNOWN_KIND = "unknown_kind"
    UNMATCHED_TITLE = "unmatched_title"
    AMBIGUOUS_TITLE = "ambiguous_title"
    ERASED_USER = "erased_user"  # counted, but not kept


class InvalidEvent(InvalidValue):
    def __init__(self, reason: Reason, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.args = (reason, field, problem)
        self.reason = reason


@contextmanager
def at_index(index: int) -> Iterator[None]:
    """A fault within the block is that of one item of a list, and says which."""
    try:
        yield
    except InvalidValue as error:
        raise InvalidValue(f"[{index}].{error.field}".removesuffix(".body"), error.problem) from None
    except Unknown as error:
        raise InvalidValue(f"[{index}]", f"is not valid: {error}") from None
    except Conflict as error:
        raise Conflict(f"[{index}] cannot be done: {error}") from None


def is_bug(error: Exception) -> bool:
    return not isinstance(error, ReelrankError | OSError)


def short_reason(error: BaseException) -> str:
    """A library's error can quote stack traces, whose last cause says the most."""
    text = str(error).strip() or type(error).__name__
    if isinstance(error, ReelrankError):
        return text
    causes = _CAUSE.findall(text) if "\n" in text else []
    return (causes[-1] if causes else text.splitlines()[0])[:_REASON_LENGTH]
