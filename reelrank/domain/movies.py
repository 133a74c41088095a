"""A movie's fields, what an editor may set them to, and which of two changes to a field wins."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import replace

from reelrank.domain.attributes import (
    MAX_ATTRIBUTES,
    NAME_RULE,
    VALUE_RULE,
    Attribute,
    LimitedAttribute,
    attribute_name,
)
from reelrank.domain.errors import InvalidEvent, Reason
from reelrank.domain.ids import MAX_ID_LENGTH, clean_movie_id, parse_imdb_id
from reelrank.domain.languages import LANGUAGE_RULE, MAX_LANGUAGES, language_tag
from reelrank.domain.titles import MAX_TITLE_LENGTH, is_name_of

MAX_NAMES = 50  # in each of a movie's lists
MAX_OVERVIEW_LENGTH = 10_000
MAX_RUNTIME = 100_000  # minutes
MAX_URL_LENGTH = 2000
LIST_FIELDS = ("genres", "directors", "cast", "tags")
KEYED_FIELDS = {"attributes": MAX_ATTRIBUTES, "titles": MAX_LANGUAGES}  # each key is a field; a movie may have so many
MOVIE_TYPE = "movie"  # unless another is set

NAME_COMMA = re.compile(r",(?! ?[JS]r\b)")  # between two names, and not as in Sammy Davis, Jr.
WEB_ADDRESS = r"(?i)^https?://[^\x00-\x20\x7f/\\?#][^\x00-\x1f\x7f]*$"

_CONTROLS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f\ud800-\udfff]")
_TYPE = re.compile(r"\w[\w -]{0,49}")
_IMDB_ADDRESS = re.compile(r".*imdb\.com(?:/[a-z-]{2,7})?/title/(tt\d+).*", re.IGNORECASE)  # also under /de or /pt-br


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
    type: str = MOVIE_TYPE
    original_title: str | None = None
    titles: dict[str, str] = {}  # by language
    attributes: dict[str, Attribute] = {}

    @property
    def is_listed(self) -> bool:
        return bool(self.title) and not self.hidden and not self.merged_into

    @property
    def is_ranked(self) -> bool:
        """Whether it has ranking keys once it has votes. rankings.hql says the same."""
        return self.is_listed and self.type == MOVIE_TYPE

    @property
    def key_id(self) -> str:
        """The last part of its ranking keys: the IMDb id, where that is the movie's alone."""
        return self.imdb_id if self.imdb_id and not self.shares_imdb_id else f"{self.imdb_id or ''}~{self.movie_id}"

    @property
    def all_titles(self) -> list[str]:
        """Every title that it is known by, the main one last. What stood in brackets after it may be its subtitle."""
        in_full = [f"{self.title} ({other})" for other in self.other_titles[:1]]
        titles = *in_full, *self.other_titles, *self.titles.values(), self.original_title, self.title
        return list(filter(None, titles))

    def is_named(self, typed: str) -> bool:
        return any(is_name_of(typed, title) for title in reversed(self.all_titles))

    def differs_from(self, other: "Movie | None") -> bool:
        """To `!=`, an attribute that goes from 1 to true has not changed."""
        if other is None or self != other:
            return True
        return any(type(value) is not type(other.attributes[name]) for name, value in self.attributes.items())

    def value(self, path: str) -> Any:
        """Of a field as `by_path` names it."""
        name, _, key = path.partition(".")
        return getattr(self, name).get(key) if key else getattr(self, name)

    def all_tags(self) -> list[Tag]:
        """The catalogue's and the users' together, most given first."""
        if not self.tags:
            return self.user_tags
        counted = {one.tag.lower(): one for one in self.user_tags}
        for tag in self.tags:
            counted[tag.lower()] = Tag(tag, 1 + counted.get(tag.lower(), Tag(tag, 0)).count)
        return sorted(counted.values(), key=lambda one: -one.count)


class MovieState(Movie, frozen=True, omit_defaults=True):
    """`changed` has each path's stamp: twice the time of its last change, plus one if that was an edit.

    The greater stamp wins, and then the greater JSON, so order does not matter. movie_states.hql says the same.
    """

    changed: dict[str, int] = {}

    def edited(self, fields: Mapping[str, Any], time_ms: int) -> "MovieState":
        stamp, encode = 2 * time_ms + 1, msgspec.json.encode
        winners = {
            path: value
            for path, value in by_path(fields).items()
            if (stamp, encode(value)) > (self.changed.get(path, 0), encode(self.value(path)))
        }
        values = by_field(winners)
        for name in KEYED_FIELDS.keys() & values.keys():
            values[name] = {key: one for key, one in (getattr(self, name) | values[name]).items() if one is not None}
        shares = bool(winners["imdb_id"]) if "imdb_id" in winners else self.shares_imdb_id
        return replace(self, **values, shares_imdb_id=shares, changed=self.changed | dict.fromkeys(winners, stamp))


def by_path(fields: Mapping[str, Any]) -> dict[str, Any]:
    """With each attribute and title as a field of its own, such as `attributes.age` or `titles.de`."""
    paths: dict[str, Any] = {}
    for name, value in fields.items():
        paths |= {f"{name}.{key}": one for key, one in value.items()} if name in KEYED_FIELDS else {name: value}
    return paths


def by_field(paths: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `by_path`."""
    fields: dict[str, Any] = {}
    for path, value in paths.items():
        name, dot, key = path.partition(".")
        fields[name] = fields.get(name, {}) | {key: value} if dot else value
    return fields


_Title = Annotated[str, Meta(max_length=MAX_TITLE_LENGTH)]
_Names = Annotated[list[Annotated[str, Meta(max_length=MAX_ID_LENGTH)]], Meta(max_length=MAX_NAMES)]


class MovieChanges(msgspec.Struct, forbid_unknown_fields=True):
    """A field that is left out stays as it is, and null clears one. So does each key of `titles` and `attributes`.

    `release_date` is YYYY-MM-DD.
    """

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
    type: str | UnsetType | None = UNSET
    original_title: _Title | UnsetType | None = UNSET
    titles: dict[str, _Title | None] | UnsetType | None = UNSET
    attributes: dict[str, LimitedAttribute | None] | UnsetType | None = UNSET


def checked_fields(given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `MovieChanges` and `merged_into`, as they are stored. Raises `InvalidEvent`, which names the field."""
    fields = {name: _checked(name, value) for name, value in given.items()}
    if not by_path(fields):
        raise InvalidEvent(Reason.MALFORMED, "fields", "are missing: name at least one to change")
    return fields


def _checked(name: str, value: Any) -> Any:
    if name == "merged_into" and isinstance(value, str | int | None):
        return None if value is None else clean_movie_id(value)
    if name in KEYED_FIELDS:
        return _checked_keys(name, value)
    _check_shape(name, value, name)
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
    return parsed or (MOVIE_TYPE if name == "type" else None)


def _checked_keys(name: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise InvalidEvent(Reason.MALFORMED, name, "must be an object, with null for each key that is to be cleared")
    checked = {}
    for key, value in given.items():
        _check_shape(name, {checked_key(name, key): value}, f"{name}.{key}")
        checked[checked_key(name, key)] = tidied_attribute(value)
    if sum(value is not None for value in checked.values()) > KEYED_FIELDS[name]:
        raise too_many(name)
    return checked


def _check_shape(name: str, value: Any, path: str) -> None:
    try:
        msgspec.convert({name: value}, MovieChanges)
    except (msgspec.ValidationError, UnicodeEncodeError):
        raise InvalidEvent(Reason.MALFORMED, tidied(path)[:70], _RULES.get(name, "is not a field of a movie")) from None


def checked_key(name: str, key: str) -> str:
    """A key of one of `KEYED_FIELDS`, as it is stored. Raises `InvalidEvent`."""
    parse, rule = (language_tag, LANGUAGE_RULE) if name == "titles" else (attribute_name, NAME_RULE)
    if (parsed := parse(key)) is None:
        raise InvalidEvent(Reason.MALFORMED, f"{name}.{tidied(key)[:60]}", rule)
    return parsed


def too_many(name: str) -> InvalidEvent:
    return InvalidEvent(Reason.MALFORMED, name, f"may number up to {KEYED_FIELDS[name]} for one movie")


def tidied_attribute(value: Attribute | None) -> Attribute | None:
    """Blank text is no value, and 12.0 is 12. A list may be empty."""
    if isinstance(value, str):
        return tidied(value) or None
    if isinstance(value, list):
        return distinct_names(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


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


def parse_type(text: str) -> str | None:
    return text.lower() if _TYPE.fullmatch(text.lower()) else None


def parse_tmdb_id(text: str) -> str | None:
    return text if re.fullmatch("[0-9]{1,10}", text) else None


def web_address(text: str) -> str | None:
    return text if len(text) <= MAX_URL_LENGTH and re.fullmatch(WEB_ADDRESS, text) else None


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
    "original_title": str,
    "type": parse_type,
    "imdb_id": imdb_id_in,
    "tmdb_id": parse_tmdb_id,
    "release_date": iso_date,
    "poster_url": web_address,
}
_RULES = {
    "title": f"must not be blank, and may have up to {MAX_TITLE_LENGTH} characters",
    "original_title": f"must be text of up to {MAX_TITLE_LENGTH} characters",
    "titles": f"must be text of up to {MAX_TITLE_LENGTH} characters",
    "attributes": VALUE_RULE,
    "type": "must be a word of up to 50 characters, such as movie, series or episode",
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
