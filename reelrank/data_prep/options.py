"""What a user can say about the files to read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from reelrank.data_prep.column_choices import NO_CHOICES, ColumnChoices
from reelrank.domain.errors import InvalidValue, ReelrankError
from reelrank.domain.ids import MAX_ID_LENGTH, is_id
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.settings import DEFAULT_KINDS

DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class ReadOptions:
    """None leaves the matter to the file, its format or the home."""

    format: str | None = None
    scale: Scale | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
    rescale: bool = False
    user: str | None = None  # whose export it is
    as_of_ms: int | None = None  # the time of undated rows
    kinds: Mapping[str, str] = field(default_factory=DEFAULT_KINDS.copy)
    dry_run: bool = False
    may_retitle: bool = False
    columns: ColumnChoices = NO_CHOICES

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise ReelrankError(f"--encoding {self.encoding} is not known. Try utf-8, cp1252 or utf-16.") from None
        if self.user is not None and not is_id(self.user.strip()):
            raise InvalidValue("--user", f"must be 1 to {MAX_ID_LENGTH} characters, with no control character.")
        if self.as_of_ms is not None and not 0 <= self.as_of_ms <= now_ms():
            raise InvalidValue("--as-of", "must be from 1970 until now. A time with no zone is UTC.")

    @property
    def says_how_to_read(self) -> bool:
        stated = self.format, self.scale, self.encoding, self.date_order, self.as_of_ms
        return self.rescale or self.columns != NO_CHOICES or any(one is not None for one in stated)


DEFAULT_OPTIONS = ReadOptions()
