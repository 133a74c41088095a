"""What a user can say about the files to read, and about their columns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, Self, get_args

import click

from reelrank.domain.attributes import Kind
from reelrank.domain.errors import InvalidValue, ReelrankError
from reelrank.domain.ids import MAX_ID_LENGTH, is_id
from reelrank.domain.movies import KEYED_FIELDS, checked_key
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.settings import DEFAULT_KINDS

DateOrder = Literal["dmy", "mdy"]

date_order_option = click.option(
    "--date-order",
    type=click.Choice(get_args(DateOrder), case_sensitive=False),
    help="Whether 03/04/2019 has its day or its month first.",
)

IGNORE = "ignore"
FIELDS = (
    *("user_id", "movie_id", "rating", "date", "time", "timestamp", "kind", "show", "tag"),
    *("title", "original_title", "type", "year", "genres", "imdb_id", "tmdb_id"),
    *("overview", "runtime", "release_date", "poster_url", "directors", "cast", "tags"),
    *("age", "gender", "occupation", "zip_code", "country"),
)


def name_key(name: str) -> str:
    """`User ID`, `user_id` and `userId (number)` are one name."""
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", name.casefold())


_SPELLINGS = {key: name for name in FIELDS for key in (name_key(name), name.removesuffix("_id"))}
_SPELLINGS["titletype"] = "type"
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}


@dataclass(frozen=True)
class ColumnChoices:
    """Those of --column FIELD=HEADER."""

    headers: Mapping[str, str] = field(default_factory=dict)  # by field
    ignored: Sequence[str] = ()
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # of the attributes that were named as in age:number

    @classmethod
    def parse(cls, pairs: Iterable[str]) -> Self:
        headers: dict[str, str] = {}
        kinds: dict[str, Kind] = {}
        ignored = []
        for pair in pairs:
            name, _, header = map(str.strip, pair.partition("="))
            if not header:
                raise InvalidValue("--column", f"is written FIELD=HEADER, such as rating=Verdict, not {pair!r}.")
            if name_key(name) == IGNORE:
                ignored.append(header)
                continue
            chosen, kind = _field_and_kind(name)
            if headers.setdefault(chosen, header) != header:
                raise InvalidValue("--column", f"names two columns for {chosen}. Keep one.")
            kinds |= {chosen: kind} if kind else {}
        if "time" in headers and "date" not in headers:  # alone, it is the whole time and not the time of day
            headers["date"] = headers.pop("time")
        return cls(headers, tuple(ignored), kinds)

    @property
    def keyed(self) -> list[str]:
        """The attributes and translated titles among its fields."""
        return [name for name in self.headers if "." in name]

    def chosen_among(self, names: Sequence[str]) -> dict[str, int]:
        return {name: found[0] for name, header in self.headers.items() if (found := places_of(header, names))}

    def with_kinds_in(self, names: Sequence[str]) -> Self:
        """Those that a file's header states, where the user has not."""
        stated = dict(map(_field_and_kind, filter(keyed_field, names)))
        return replace(self, kinds={**{name: kind for name, kind in stated.items() if kind}, **self.kinds})

    def ignored_among(self, names: Sequence[str]) -> set[int]:
        return {index for header in self.ignored for index in places_of(header, names)}


NO_CHOICES = ColumnChoices()


def keyed_field(header: str) -> str | None:
    """A column that is called `attributes.age`, `attributes.age:number` or `titles.de` needs no choosing."""
    with suppress(InvalidValue):
        if header.partition(".")[0] in KEYED_FIELDS:
            return _field_and_kind(header)[0]
    return None


def _field_and_kind(name: str) -> tuple[str, Kind | None]:
    if chosen := _SPELLINGS.get(name_key(name)):
        return chosen, None
    whole, _, rest = name.partition(".")
    if whole not in KEYED_FIELDS:
        choices = f"{', '.join(FIELDS)}, attributes.NAME, titles.LANG or {IGNORE}"
        raise InvalidValue("--column", f"has no field {name!r}. Choose from {choices}.")
    key, _, kind = rest.partition(":") if whole == "attributes" else (rest, "", "")
    if kind and kind not in _KINDS:
        raise InvalidValue("--column", f"has no kind {kind!r}. Choose from {', '.join(_KINDS)}.")
    return f"{whole}.{checked_key(whole, key)}", _KINDS.get(kind)


def places_of(header: str, names: Sequence[str]) -> list[int]:
    """The closest spelling goes first, which tells `Rating (mine)` from `Rating (IMDb)`."""
    for spelled in str, str.casefold, name_key:
        wanted = spelled(header)
        if wanted and (places := [index for index, name in enumerate(names) if spelled(name) == wanted]):
            return places
    return []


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
    types: Sequence[str] = ()  # to take from IMDb's title.basics
    home_scale: Scale | None = None  # for a home that has none yet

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
        return bool(self.rescale or self.types) or self.columns != NO_CHOICES or any(one is not None for one in stated)


DEFAULT_OPTIONS = ReadOptions()
