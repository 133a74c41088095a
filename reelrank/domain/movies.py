"""A movie's fields, what an editor may set them to, and which of two changes to a field wins."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import replace

from reelrank.domain.errors import InvalidEvent, Reason
from reelrank.domain.ids import MAX_ID_LENGTH, clean_movie_id, parse_imdb_id
from reelrank.domain.titles import MAX_TITLE_LENGTH

MAX_NAMES = 50  # in each of a movie's lists
MAX_OVERVIEW_LENGTH = 10_000
MAX_RUNTIME = 100_000  # minutes
MAX_URL_LENGTH = 2000
LIST_FIELDS = ("genres", "directors", "cast", "tags")

NAME_COMMA = re.compile(r",(?! ?[JS]r\b)")  # between two names, and not as in Sammy Davis, Jr.

_CONTROLS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f\ud800-\udfff]")
_WEB_ADDRESS = re.compile(r"https?://[^\x00-\x20\x7f/\\?#][^\x00-\x1f\x7f]*", re.IGNORECASE)
_IMDB_ADDRESS = re.compile(r".*imdb\.com/title/(tt\d+).*")


class Tag(msgspec.Struct, frozen=True, gc=False):
    """`count` is how many users gave it, and one more if the catalogue has it."""

    tag: str
    count: int


class Movie(msgspec.Struct, frozen=True, omit_defaults=True):
    movie_id: str
    title: str = ""  # it may be linked, tagged or edited before it has one
    year: int | None = None
    genres: list[str] = []
    other_titles: list[str] = []
    imdb_id: str | None = None
    shares_imdb_id: bool = False  # or may come to, since an edit cannot see the other movies
    overview: str | None = None
    runtime: int | None = None
    tmdb_id: str | None = None
    release_date: str | None = None
    poster_url: str | None = None
    directors: list[str] = []
    cast: list[str] = []
    tags: list[str] = []
    user_tags: list[Tag] = []
    hidden: bool = False
    merged_into: str | None = None

    @property
    def is_listed(self) -> bool:
        return bool(self.title) and not self.hidden and not self.merged_into

    @property
    def key_id(self) -> str:
        """The last part of its ranking keys: the IMDb id, where that is the movie's alone."""
        return self.imdb_id if self.imdb_id and not self.shares_imdb_id else f"{self.imdb_id or ''}~{self.movie_id}"

    def all_tags(self) -> list[Tag]:
        """The catalogue's and the users' together, most given first."""
        if not self.tags:
            return self.user_tags
        counted = {one.tag.lower(): one for one in self.user_tags}
        for tag in self.tags:
            counted[tag.lower()] = Tag(tag, 1 + counted.get(tag.lower(), Tag(tag, 0)).count)
        return sorted(counted.values(), key=lambda one: -one.count)


class MovieState(Movie, frozen=True, omit_defaults=True):
    """`changed` has each field's stamp: twice the time of its last change, plus one if that was an edit.

    The greater stamp wins, and then the greater JSON, so order does not matter. movie_states.hql says the same.
    """

    changed: dict[str, int] = {}

    def edited(self, fields: Mapping[str, Any], time_ms: int) -> "MovieState":
        stamp, encode = 2 * time_ms + 1, msgspec.json.encode
        winners = {
            name: value
            for name, value in fields.items()
            if (stamp, encode(value)) > (self.changed.get(name, 0), encode(getattr(self, name)))
        }
        shares = bool(winners["imdb_id"]) if "imdb_id" in winners else self.shares_imdb_id
        return replace(self, **winners, shares_imdb_id=shares, changed=self.changed | dict.fromkeys(winners, stamp))


_Names = Annotated[list[Annotated[str, Meta(max_length=MAX_ID_LENGTH)]], Meta(max_length=MAX_NAMES)]


class MovieChanges(msgspec.Struct, forbid_unknown_fields=True):
    """A field that is left out stays as it is, and null clears one. `release_date` is YYYY-MM-DD."""

    title: Annotated[str, Meta(min_length=1, max_length=MAX_TITLE_LENGTH)] | UnsetType = UNSET
    year: Annotated[int, Meta(ge=1800, le=2199)] | UnsetType | None = UNSET
    genres: _Names | UnsetType | None = UNSET
    imdb_id: str | int | UnsetType | None = UNSET
    tmdb_id: str | int | UnsetType | None = UNSET
    overview: Annotated[str, Meta(max_length=MAX_OVERVIEW_LENGTH)] | UnsetType | None = UNSET
    runtime: Annotated[int, Meta(ge=1, le=MAX_RUNTIME)] | UnsetType | None = UNSET
    release_date: str | UnsetType | None = UNSET
    poster_url: Annotated[str, Meta(max_length=MAX_URL_LENGTH)] | UnsetType | None = UNSET
    directors: _Names | UnsetType | None = UNSET
    cast: _Names | UnsetType | None = UNSET
    tags: _Names | UnsetType | None = UNSET
    hidden: bool | UnsetType | None = UNSET


def checked_fields(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `MovieChanges` and `merged_into`, as they are stored. Raises `InvalidEvent`, which names the field."""
    if not given:
        raise InvalidEvent(Reason.MALFORMED, "fields", "are missing: name at least one to change")
    return {name: _checked(name, value) for name, value in given.items()}


def _checked(name: str, value: Any) -> Any:
    if name == "merged_into" and isinstance(value, str | int | None):
        return None if value is None else clean_movie_id(value)
    try:
        msgspec.convert({name: value}, MovieChanges)
    except (msgspec.ValidationError, UnicodeEncodeError):
        raise InvalidEvent(Reason.MALFORMED, tidied(name)[:50], _RULES.get(name, "is not a field of a movie")) from None
    if name in LIST_FIELDS:
        return distinct_names(value or ())
    if name == "hidden":
        return bool(value)
    if name == "overview":
        return tidied_lines(value or "") or None
    if name not in _PARSERS:
        return value
    text = tidied("" if value is None else str(value))
    if (parsed := _PARSERS[name](text) or None) is None and (text or name == "title"):
        raise InvalidEvent(Reason.MALFORMED, name, _RULES[name])
    return parsed


def tidied(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _CONTROLS.sub(" ", text)).split())


def tidied_lines(text: str) -> str:
    return "\n".join(map(tidied, text.split("\n"))).strip()


def distinct_names(names: Iterable[str]) -> list[str]:
    """In their order, each in its first spelling."""
    spellings: dict[str, str] = {}
    for name in filter(None, map(tidied, names)):
        spellings.setdefault(name.lower(), name)
    return list(spellings.values())


def imdb_id_in(text: str) -> str | None:
    """The id itself, or the address of its page."""
    return parse_imdb_id(match[1] if (match := _IMDB_ADDRESS.match(text)) else text)


def parse_tmdb_id(text: str) -> str | None:
    return text if re.fullmatch("[0-9]{1,10}", text) else None


def web_address(text: str) -> str | None:
    return text if len(text) <= MAX_URL_LENGTH and _WEB_ADDRESS.fullmatch(text) else None


def iso_date(text: str) -> str | None:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        return None


def final_targets(merged_into: Mapping[str, str]) -> dict[str, str]:
    """Where each merged movie ends up. Merges that go round in a circle lead nowhere, and are left out."""
    targets = {}
    for movie_id, target in merged_into.items():
        passed = {movie_id}
        while target in merged_into and target not in passed:
            passed.add(target)
            target = merged_into[target]
        if target not in passed:
            targets[movie_id] = target
    return targets


_PARSERS: dict[str, Callable[[str], str | None]] = {
    "title": str,
    "imdb_id": imdb_id_in,
    "tmdb_id": parse_tmdb_id,
    "release_date": iso_date,
    "poster_url": web_address,
}
_RULES = {
    "title": f"must not be blank, and may have up to {MAX_TITLE_LENGTH} characters",
    "year": "must be a whole number from 1800 to 2199",
    "runtime": f"must be a whole number from 1 to {MAX_RUNTIME:,}",
    "overview": f"must be text of up to {MAX_OVERVIEW_LENGTH:,} characters",
    "imdb_id": "must be like tt0114709",
    "tmdb_id": "must be a whole number",
    "release_date": "must be a date such as 1995-11-22",
    "poster_url": f"must be an http or https address of up to {MAX_URL_LENGTH:,} characters",
    "hidden": "must be true or false",
    "merged_into": "must be the id of a movie",
} | dict.fromkeys(LIST_FIELDS, f"must be a list of up to {MAX_NAMES} names, of up to {MAX_ID_LENGTH} characters each")
