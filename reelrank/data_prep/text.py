"""A source as lines of text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.options import NO_CHOICES, ColumnChoices
from reelrank.data_prep.sources.paths import Source
from reelrank.domain.errors import ReelrankError

MAX_LINE_LENGTH = 1_000_000
BLOCK_LENGTH = 4_000_000
HEAD_LINES = 100
LATIN_1 = "iso-8859-1"

_HEAD_LENGTH = 65_536


class TextFile:
    def __init__(
        self, source: Source, encoding: str, *, is_implied: bool = False, choices: ColumnChoices = NO_CHOICES
    ) -> None:
        """`is_implied` when the encoding is the format's, and not the user's word."""
        self.source = source
        self.name = source.name
        self.choices = choices
        self._encoding = source.encoding or encoding
        self._is_implied = is_implied and not source.encoding

    @cached_property
    def head(self) -> list[str]:
        """The first lines, to recognise a format by. Any file has them, whatever its bytes."""
        return self.first_lines(_HEAD_LENGTH)[:HEAD_LINES]

    @cached_property
    def filled_head(self) -> list[str]:
        """Those of the first lines that are not blank, trimmed."""
        return [trimmed for line in self.head if (trimmed := line.strip())]

    def first_lines(self, length: int) -> list[str]:
        """Those in so many characters."""
        with self._open(errors="replace") as file:
            return file.read(length).removeprefix("\ufeff").split("\n")

    def without_head(self) -> Self:
        """A copy to keep until its turn comes: the heads of thousands of files add up."""
        return type(self)(self.source, self._encoding, is_implied=self._is_implied, choices=self.choices)

    def text(self, longest: int) -> str | None:
        """All of it, unless it has more characters than that."""
        with self._open(errors="strict") as file:
            text = file.read(longest + 1)
        return text.removeprefix("\ufeff") if len(text) <= longest else None

    def blocks(self) -> Iterator[pa.Table]:
        """Every line, as `raw`, with its number as `position`."""
        position = 1
        with self._open(errors="strict") as file:
            while text := file.read(BLOCK_LENGTH) + file.readline(MAX_LINE_LENGTH + 1):
                if self._is_implied and self._encoding == LATIN_1:
                    self._refuse_utf_8(text)
                lines = pc.split_pattern(pa.array([text.removeprefix("\ufeff")]), "\n").values
                if text.endswith("\n"):
                    lines = lines[:-1]
                if pc.max(pc.binary_length(lines)).as_py() > MAX_LINE_LENGTH:
                    line = position + pc.index(pc.greater(pc.binary_length(lines), MAX_LINE_LENGTH), True).as_py()
                    raise ReelrankError(
                        f"Line {line:,} of {self.name} is over {MAX_LINE_LENGTH:,} bytes long. Give each row a line."
                    )
                yield pa.table({"position": pa.arange(position, position + len(lines)), "raw": lines})
                position += len(lines)

    def _refuse_utf_8(self, text: str) -> None:
        """Any bytes decode as Latin-1, so a file saved again as UTF-8 would be garbled without an error."""
        with suppress(UnicodeDecodeError):
            if text.encode(LATIN_1).decode() != text:
                raise ReelrankError(
                    f"{self.name} is in a format that is published as {LATIN_1}, but this copy reads as UTF-8. "
                    "Say which it is with --encoding, such as --encoding utf-8."
                )

    @contextmanager
    def _open(self, errors: str) -> Iterator[io.TextIOWrapper]:
        try:
            with self.source.open() as file, io.TextIOWrapper(file, self._encoding, errors) as text:
                yield text
        except UnicodeError as error:
            raise ReelrankError(
                f"{self.name} is not {self._encoding} text{_place(error)}. "
                "Name its encoding with --encoding, such as cp1252 or utf-16."
            ) from None


def _place(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    return f", at {repr(error.object[max(0, error.start - 20) : error.end + 10])[1:]}"
