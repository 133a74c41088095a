"""What a user can say about the files to read."""

from dataclasses import dataclass
from typing import Literal

from reelrank.domain.errors import ReelrankError
from reelrank.domain.scale import Scale

DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class ReadOptions:
    """None leaves the matter to the file, its format or the home."""

    format: str | None = None
    scale: Scale | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise ReelrankError(f"--encoding {self.encoding} is not known. Try utf-8, cp1252 or utf-16.") from None


DEFAULT_OPTIONS = ReadOptions()
