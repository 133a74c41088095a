"""Which format a file is in: of those that recognise it, the one that explains the most of its columns."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from reelrank.data_prep.detect.tables import CONTAINERS, Table
from reelrank.data_prep.formats.base import Format
from reelrank.data_prep.formats.registry import BUILT_IN, FORMATS
from reelrank.data_prep.formats.times import DatedTable
from reelrank.data_prep.options import IGNORE, ReadOptions, places_of
from reelrank.data_prep.parse.column_mapping import ColumnUse, Doubt
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError

_LOOKS = {"rating": "ratings", "date": "times", "title": "titles"}


class Candidate(NamedTuple):
    """One format's way of reading a file."""

    format: Format
    text: TextFile
    use: ColumnUse | None
    doubts: list[Doubt]

    @property
    def merit(self) -> tuple[int, bool, int]:
        """Losing ratings is worse than any number of other columns is good."""
        followed = len(self.use.followed(self.text.choices)) if self.use else 0
        doubts_ratings = any(doubt.field == "rating" for doubt in self.doubts)
        keeps_ratings = self.use is not None and ("rating" in self.use.fields or not doubts_ratings)
        return followed, keeps_ratings, self.use.explained() if self.use else 0

    def follows(self, field: str, header: str) -> bool:
        """Whether it takes up the user's --column FIELD=HEADER."""
        if self.use is None:
            return False
        if field == IGNORE:
            return bool(places_of(header, self.use.names))
        return field in self.use.followed(self.text.choices)

    def refuse_if_in_doubt(self) -> None:
        for header, field in self.doubts:
            instead = self.use and field in self.use.fields and self.use.names[self.use.fields[field]]
            how = f"reads {instead!r} instead" if instead else "would leave it out"
            raise ReelrankError(
                f"{self.text.name} has a column {header!r} that looks like {_LOOKS[field]}, and the format "
                f"{self.format.name} {how}. Use it with --column {f'{field}={header}'!r}, "
                f"or leave it out with --column {f'ignore={header}'!r}."
            )


def candidates(as_text: Table, options: ReadOptions) -> list[Candidate]:
    """Best first. A plugin, or a format that goes by the shape of the lines, has no rivals.

    With --user, a table is that person's if it can be, unless it has many people's ratings or tags.
    """
    if options.format in CONTAINERS and not isinstance(as_text("utf-8"), CONTAINERS[options.format]):
        return []
    if format := FORMATS.get(options.format or ""):
        return [_candidate(format, text, options)] if format.can_read(text := as_text(format.encoding)) else []
    formats = iter(FORMATS.values())
    if (first := next((one for one in formats if one.recognises(as_text(one.encoding))), None)) is None:
        return []
    found = [_candidate(first, as_text(first.encoding), options)]
    if first in BUILT_IN and found[0].use:
        found += _rivals(formats, as_text, options)
    if options.user and not any(isinstance(one.format, DatedTable) and not one.format.is_personal for one in found):
        found = [one for one in found if one.format.is_personal] or found
    return sorted(found, key=lambda candidate: candidate.merit, reverse=True)


def _rivals(formats: Iterator[Format], as_text: Table, options: ReadOptions) -> Iterator[Candidate]:
    for format in formats:
        with suppress(ReelrankError):  # such as two columns of one name, which only that format wants
            if format.recognises(text := as_text(format.encoding)):
                yield _candidate(format, text, options)


def _candidate(format: Format, text: TextFile, options: ReadOptions) -> Candidate:
    use = format.column_use(text)
    doubts = use.doubts(format.subject, text.choices) if use and format in BUILT_IN else ()
    # Naming a catalogue's format says that its ratings are nobody's, and --as-of that no column dates the rows.
    answered = {
        "rating": options.format == format.name and format.subject != "ratings",
        "date": options.as_of_ms is not None,
    }
    return Candidate(format, text, use, [doubt for doubt in doubts if not answered.get(doubt.field)])
