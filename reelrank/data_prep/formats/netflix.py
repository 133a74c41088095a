"""The Netflix Prize: its titles, and its ratings in a file for each movie or combined."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import Format
from reelrank.data_prep.formats.lines import mostly_match, split_lines
from reelrank.data_prep.formats.movies import Movies
from reelrank.data_prep.parse.cells import unquoted
from reelrank.data_prep.parse.column_mapping import ColumnUse
from reelrank.data_prep.parse.delimited import filled_lines, read_table
from reelrank.data_prep.parse.headers import Layout
from reelrank.data_prep.parse.rows import with_columns
from reelrank.data_prep.text import LATIN_1, TextFile

_HEADING = re.compile(r"\d+:")
_UTF_8_AS_LATIN_1 = re.compile("[\xc2-\xf4][\x80-\xbf]")


class NetflixTitles(Format):
    name = "netflix-titles"
    subject = "movies"
    file_names = ("movie_titles.csv", "movie_titles.txt")
    example = "1,1987,Planes, Trains and Automobiles"
    encoding = LATIN_1

    def recognises(self, file: TextFile) -> bool:
        """Most titles have a letter, which tells them from ratings of a movie whose id looks like a year."""
        if _layout(file):
            return _is_latin_1(file)
        return self.can_read(file) and mostly_match(
            r"\d+,(?:(?:18|19|20)\d\d|NULL|),[^,A-Za-z]*[A-Za-z].*", file.filled_head
        )

    def can_read(self, file: TextFile) -> bool:
        return bool(
            _layout(file) or (file.filled_head and re.match(r"(?:ï»¿)?\d+,(?:\d{4}|NULL|),", file.filled_head[0]))
        )

    def column_use(self, file: TextFile) -> ColumnUse | None:
        return Movies().column_use(file) if _layout(file) else None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        if layout := _layout(file):
            yield from read_table(file, layout)
            return
        for lines in filled_lines(file):
            rows = split_lines(lines, ",", ("movie_id", "year", "title"), open_ended=True)
            yield with_columns(rows, title=_as_published(rows["title"]))


class NetflixRatings(Format):
    name = "netflix-ratings"
    subject = "ratings"
    file_names = tuple(f"combined_data_{part}.txt" for part in range(1, 5))
    companions = ("probe.txt", "qualifying.txt", "judging.txt")
    example = "1: and below it 501,3,2005-09-06"
    is_joinable = True

    def recognises(self, file: TextFile) -> bool:
        if not (file.filled_head and _HEADING.fullmatch(file.filled_head[0])):
            return False
        rows = [line for line in file.filled_head if not line.endswith(":")]
        return not rows or mostly_match("[^,]+,[^,]+,[^,]+", rows)

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        movie = pa.array([""])  # that of the last heading, which may be in an earlier block
        for lines in filled_lines(file):
            raw = lines["raw"].combine_chunks()
            is_heading = pc.ends_with(raw, ":").to_numpy(zero_copy_only=False)
            is_heading[is_heading] = pc.invert(pc.match_substring(raw.filter(is_heading), ","))
            headings = pc.utf8_slice_codeunits(raw.filter(is_heading), 0, -1)
            # The rows under a damaged heading are rejected, and not given to the movie before.
            movies = pa.concat_arrays([movie, pc.if_else(pc.ascii_is_decimal(headings), headings, "")])
            movie = movies[-1:]
            if (is_row := ~is_heading).any():
                rows = split_lines(lines.filter(is_row), ",", ("user_id", "rating", "date"))
                yield rows.append_column("movie_id", movies.take(np.cumsum(is_heading)[is_row]))


def _layout(file: TextFile) -> Layout | None:
    """Of a copy that has a header."""
    layout = Movies().layout(file)
    return layout if layout and layout.is_open_ended else None


def _is_latin_1(file: TextFile) -> bool:
    """Any catalogue may have these three columns. It is Netflix's by its accents, or without any by its name."""
    if not (text := "".join(file.head)).isascii():
        return not _UTF_8_AS_LATIN_1.search(text)
    return file.source.file_name in NetflixTitles.file_names


def _as_published(titles: pa.ChunkedArray) -> pa.ChunkedArray:
    """A spreadsheet that saves the file again quotes titles, or pads the rows with commas."""
    return unquoted(pc.utf8_rtrim(titles, ","), '^"(?:[^"]|"")*"$')
