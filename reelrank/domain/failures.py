"""Any error, as a line for a person."""

import re

from reelrank.domain.errors import ReelrankError

_REASON_LENGTH = 300
_CAUSE = re.compile(r"\w+(?:Error|Exception): .+")


def short_reason(error: BaseException) -> str:
    """A library's error can quote stack traces, whose last cause says the most."""
    text = str(error).strip() or type(error).__name__
    if isinstance(error, ReelrankError):
        return text
    causes = _CAUSE.findall(text) if "\n" in text else []
    return (causes[-1] if causes else text.splitlines()[0])[:_REASON_LENGTH]
