"""Exact, live movie ratings and rankings. For analysis in Python, start with `reelrank.open()`."""

from os import PathLike
from typing import TYPE_CHECKING

from reelrank.domain.errors import ReelrankError

if TYPE_CHECKING:
    from reelrank.analysis.site import Site

__all__ = ["ReelrankError", "open"]
__version__ = "0.1.0"


def open(home: str | PathLike[str] | None = None) -> "Site":
    """A site's tables, as pandas DataFrames. Without `home`, it is the one that the commands would use."""
    from reelrank.analysis.site import Site  # no command should wait for pandas

    return Site(home)
