"""What is known of users, for segments and cohorts: a table of them, and MovieLens's users.dat and u.user."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import IMDB_ID, MOVIE_ID, OTHER, RATING, TITLE, USER_ID, TableFormat
from reelrank.data_prep.formats.lines import LineFormat, mostly_match, split_lines
from reelrank.data_prep.options import name_key
from reelrank.data_prep.parse.delimited import filled_lines
from reelrank.data_prep.parse.headers import MAX_TITLE_LINES, Layout, Synonyms, find_layout
from reelrank.data_prep.parse.rows import with_columns
from reelrank.data_prep.text import TextFile

_OF_MOVIES = {*MOVIE_ID, *IMDB_ID, *RATING, *TITLE, "tag"}
_NAMED_FOR_USERS = re.compile(r"(?<![a-z])(?:users?|members|customers|profiles)(?![a-z])")
# No cohort needs these, so they are not kept.
_PRIVATE = re.compile(
    r"mail|passw|secret|token|phone|mobile|address|street|^ip$|^(?:first|last|given|family|full|sur|real)?name$"
)
_OF_THE_QUARANTINE = {"quarantineid", "problem", "original"}
_SEPARATOR = r'"? *(?:::|[|,;\t]) *"?'


class Users(TableFormat):
    name = "users"
    subject = "users"
    file_names = ()
    example = "userId,age,gender,country"
    required: ClassVar[Synonyms] = {"user_id": USER_ID}
    optional: ClassVar[Synonyms] = {
        "age": ("age",),
        "gender": ("gender", "sex"),
        "occupation": ("occupation", "profession", "job"),
        "zip_code": ("zipcode", "zip", "postalcode", "postcode"),
        "country": ("country", "countrycode", "nation"),
    }

    def layout(self, file: TextFile) -> Layout | None:
        """Only the file's name tells that a bare `id`, or columns that are all unknown, are about users."""
        is_named = bool(_NAMED_FOR_USERS.search(file.source.file_name))
        required = {"user_id": (*USER_ID[:-1], "id", USER_ID[-1]) if is_named else USER_ID}
        layout = find_layout(file, required, self.optional)
        if layout is None or layout.keys & _OF_MOVIES or not (is_named or len(layout.columns) > 1):
            return None
        others = {
            OTHER + name: index
            for index, name in layout.spare(file).items()
            if (key := name_key(name)) and key not in _OF_THE_QUARANTINE and not _PRIVATE.search(key)
        }
        return replace(layout, columns=layout.columns | others)


class UserLines(LineFormat):
    """Five cells and no header. A spreadsheet may have changed the separator, or added a title."""

    subject = "users"
    separator = "::"  # once a line is tidied, as `shape` expects it

    def recognises(self, file: TextFile) -> bool:
        lines = _tidied(pa.array(file.head[self._titles(file) :], pa.string())).to_pylist()
        return mostly_match(self.shape, list(filter(None, lines))) and Users().layout(file) is None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        titles = self._titles(file)
        for lines in filled_lines(file):
            tidied = _tidied(lines["raw"].combine_chunks())
            is_row = pc.and_(pc.greater(lines["position"], titles), pc.not_equal(tidied, ""))
            if len(rows := pa.table({"position": lines["position"], "raw": tidied}).filter(is_row)):
                yield with_columns(split_lines(rows, self.separator, self.fields), raw=lines["raw"].filter(is_row))

    def _titles(self, file: TextFile) -> int:
        lines = _tidied(pa.array(file.head[: MAX_TITLE_LINES + 1], pa.string())).to_pylist()
        return next((count for count, line in enumerate(lines) if re.match(r"\d+::", line)), 0)


class DatUsers(UserLines):
    name = "movielens-1m-users"
    file_names = ("users.dat",)
    example = "1::F::25::4::48067"
    shape = r"(?i)\d+::[MF]::\d+::\d+::[^:]*"
    fields = ("user_id", "gender", "age", "occupation", "zip_code")


class Users100k(UserLines):
    name = "movielens-100k-users"
    file_names = ("u.user",)
    example = "1|24|M|technician|85711"
    shape = r"(?i)\d+::\d+::[MF]::[^:]*::[^:]*"
    fields = ("user_id", "age", "gender", "occupation", "zip_code")


def _tidied(lines: pa.Array) -> pa.Array:
    """With `::` between bare cells. An empty row is empty, and none has padding past its fifth cell."""
    lines = pc.replace_substring_regex(pc.utf8_trim(lines, ' "\r'), _SEPARATOR, "::")
    return pc.replace_substring_regex(lines, r"^[:\s]*$|^```\w*$|^((?:[^:]*::){4}[^:]*)(?:::)+$", r"\1")
