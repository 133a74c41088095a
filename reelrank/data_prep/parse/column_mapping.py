"""How a format understands a file's columns, and which of those left over are too important to pass over."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from reelrank.data_prep.options import ColumnChoices, name_key
from reelrank.data_prep.parse.headers import TIME_FIELDS

_RATING_NAME = re.compile(r"rating|score|stars|grade|^vote$")
_OWN_RATING = re.compile(r"my|your|user|own|personal")
_NO_ONES_RATING = re.compile(
    r"average|avg|mean|median|count|num|total|imdb|tmdb|meta|tomato|critic|audience|community|global|weighted|popular"
    r"|trakt|simkl|letterboxd|predict|relevan|helpful|sentiment|^age|content|mpaa|maturity|date|time|id$"
)
_SMALL_NUMBER = re.compile(r"(?:100|\d\d?)(?:[.,]\d+)?(?: ?/ ?\d+)?|[★½]+")
_TIME_NAME = re.compile(r"^date|date$|timestamp|datetime")
_NO_VOTES_TIME = re.compile(r"releas|premier|aired|birth|born|^dob$|join|signup|regist|id$|candidate$")
_TIME_HINT = re.compile(r"time|date|epoch|unix|stamp|when|sec|millis|(?:ts|ms|at|on|ed|dt|utc|day)$|^(?:t|ds)$")
_OF_THE_EXPORT = re.compile(r"export|extract|expir|load|sync|etl|dump|snapshot|session")
_DAY = (
    r"\d{1,4}(?:st|nd|rd|th)?[-/. ]+(?:\d\d?|[^\W\d]{3,9})[-/., ]+\d{2,4}"
    r"|[^\W\d]{3,9}\.? +\d\d?(?:st|nd|rd|th)?,?(?: [\d:]+)? \d{4}"
)
_EPOCH = r"(?:[6-9]|[12]\d)\d{8}(?:\d{3}){0,3}(?:\.\d+)?"
_TIME = re.compile(rf"(?:[^\W\d]{{3,9}},? )?(?:{_DAY})(?:[T ,_].*)?|{_EPOCH}|(?:19|20)\d\d[01]\d[0-3]\d", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_TITLE_NAME = re.compile(r"(?<!sub)(?<!job)(?<!review)title$|^title(?!type|id|len|count)|^(?:movie|film)name$")


class Doubt(NamedTuple):
    """An unused column that looks as if it held `field`."""

    header: str
    field: str


class ColumnUse(NamedTuple):
    names: list[str]
    fields: dict[str, int]  # the column of each
    first_rows: list[list[str]]
    known: Collection[str] = ()  # the keys of columns that the format expects, and has no use for

    def unused(self) -> list[str]:
        return [name for index, name in enumerate(self.names) if name and index not in self.fields.values()]

    def by_header(self) -> dict[str, str | None]:
        fields = {index: field for field, index in self.fields.items()}
        return {name: fields.get(index) for index, name in enumerate(self.names) if name}

    def explained(self) -> int:
        return len(self.fields) + sum(name_key(name) in self.known for name in self.unused())

    def followed(self, choices: ColumnChoices) -> set[str]:
        """The fields that it takes from the columns which the user chose."""
        return {field for field, index in choices.chosen_among(self.names).items() if self.fields.get(field) == index}

    def only_time(self, choices: ColumnChoices) -> int | None:
        """The unused column whose cells are times, if there is just one. Of numbers, the name must say so too."""
        times = [doubt.header for doubt in self.doubts("ratings", choices) if doubt.field == "date"]
        if len(times) != 1 or _OF_THE_EXPORT.search(key := name_key(times[0])):
            return None
        index = self.names.index(times[0])
        cells = [row[index] for row in self.first_rows if row[index]]
        return index if _mostly(_TIME, cells) and (_TIME_HINT.search(key) or not _mostly(_NUMBER, cells)) else None

    def doubts(self, subject: str, choices: ColumnChoices) -> Iterator[Doubt]:
        """Ratings that would be lost or may be the wrong ones, and times and titles where no other column gives any."""
        settled = {*self.fields.values(), *choices.ignored_among(self.names)}
        may_lose_ratings = "rating" not in self.fields or not (
            "rating" in self.followed(choices) or _OWN_RATING.match(name_key(self.names[self.fields["rating"]]))
        )
        lacks_time = subject in ("ratings", "tags") and TIME_FIELDS.isdisjoint(self.fields)
        lacks_title = subject != "tags" and "title" not in self.fields
        for index, name in enumerate(self.names):
            if index in settled or (key := name_key(name)) in self.known:
                continue
            cells = [row[index] for row in self.first_rows if row[index]]
            if may_lose_ratings and _is_rating(name, cells):
                yield Doubt(name, "rating")
            elif lacks_time and _is_time(key, cells):
                yield Doubt(name, "date")
            elif lacks_title and cells and _TITLE_NAME.search(key):
                yield Doubt(name, "title")


def _is_rating(name: str, cells: list[str]) -> bool:
    words = re.sub(r"[\W_]", "", name.casefold())  # with what is in brackets, as in: Rating (IMDb)
    return bool(_RATING_NAME.search(words)) and not _NO_ONES_RATING.search(words) and _mostly(_SMALL_NUMBER, cells)


def _is_time(key: str, cells: list[str]) -> bool:
    return bool(cells) and not _NO_VOTES_TIME.search(key) and (bool(_TIME_NAME.search(key)) or _mostly(_TIME, cells))


def _mostly(pattern: re.Pattern[str], cells: list[str]) -> bool:
    return 2 * sum(1 for cell in cells if pattern.fullmatch(cell[:100])) > len(cells)
