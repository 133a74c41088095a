"""Which movies pass a filter. As in SQL, a condition on a missing value is neither true nor false."""

import operator
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import reduce

import numpy as np

from reelrank.domain.attributes import FILTER_FIELDS, Kind, kind_of
from reelrank.domain.movies import tidied
from reelrank.domain.titles import normalise
from reelrank.serving.catalogue.columns import FIELD_KINDS, Array, Column, bitmap
from reelrank.serving.catalogue.filter import AllOf, BadFilter, Filter, Not, Term, Value
from reelrank.serving.catalogue.movie_fields import MovieFields

Figures = Mapping[str, Array]  # numbers that votes change, for each place. A missing one is NaN

_NEGATIVE = "!=", "IS NULL"  # each is worked out as its opposite
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_IN_WORDS: dict[Kind, str] = {
    "number": "a number",
    "boolean": "true or false",
    "text": "text",
    "list": "a list of text",
}


def mask_of(wanted: Filter, fields: MovieFields, figures: Figures) -> Array:
    """The places, listed or not, for which it is true. Raises `BadFilter`."""
    return np.unpackbits(_bits(wanted, fields, figures, True), count=len(fields.movies)).view(bool)


def _bits(wanted: Filter, fields: MovieFields, figures: Figures, outcome: bool) -> Array:
    """A bitmap of the places for which it has that outcome."""
    if isinstance(wanted, Term):
        return _term_bits(wanted, fields, figures, outcome)
    if isinstance(wanted, Not):
        return _bits(wanted.parts[0], fields, figures, not outcome)
    parts = [_bits(part, fields, figures, outcome) for part in wanted.parts]
    needs_all = isinstance(wanted, AllOf) == outcome  # AND is true if all its parts are, and OR false if all are
    return reduce(operator.iand if needs_all else operator.ior, parts)


def _term_bits(term: Term, fields: MovieFields, figures: Figures, outcome: bool) -> Array:
    if (figure := figures.get(term.name)) is not None:
        return _figure_bits(term, figure, outcome)
    if (columns := fields.columns.get(term.name)) is None:
        close = get_close_matches(term.name, [*FILTER_FIELDS, *fields.columns], 1)
        hint = f"Did you mean {close[0]}?" if close else f"The fields are {', '.join(FILTER_FIELDS)}"
        raise BadFilter(f"{term.name[:50]!r} is no field, and no movie has such an attribute. {hint}", term.at)
    bits, is_wanted = bitmap(len(fields.movies)), outcome != (term.operator in _NEGATIVE)
    if not term.values:
        return _held(columns.values(), bits) if is_wanted else ~_held(columns.values(), bits)
    compared = [columns[kind] for kind in _compared_kinds(term, columns)]
    for value in _as_stored(term, fields):
        for column in compared:
            column.add_stretch(bits, *_stretch(column, term.operator, value))
    if is_wanted:
        return bits
    # A movie without genres, tags or people has an empty list, and lacks no value.
    return ~bits if FIELD_KINDS.get(term.name) == "list" else ~bits & _held(compared, bits)


def _held(columns: Iterable[Column], bits: Array) -> Array:
    for column in columns:
        column.add_held(bits)
    return bits


def _figure_bits(term: Term, figure: Array, outcome: bool) -> Array:
    is_known, is_wanted = ~np.isnan(figure), outcome != (term.operator in _NEGATIVE)
    if not term.values:
        return np.packbits(is_known == is_wanted)
    _compared_kinds(term, ["number"])
    compare = _ORDERS.get(term.operator, operator.eq)
    fits = reduce(operator.or_, (compare(figure, value) for value in term.values))
    return np.packbits(is_known & (fits == is_wanted))


def _compared_kinds(term: Term, kinds: Collection[Kind]) -> list[Kind]:
    """Of those that movies have under its name. For this term, a value of another kind is missing."""
    given = kind_of(term.values[0])
    for value in term.values[1:]:
        if (other := kind_of(value)) != given:
            raise BadFilter(f"the values for {term.name} mix {_IN_WORDS[given]} and {_IN_WORDS[other]}", term.at)
    takes_lists = given == "text" and term.operator not in _ORDERS
    if compared := [kind for kind in kinds if kind == given or (takes_lists and kind == "list")]:
        return compared
    if given == "text" and "list" in kinds:
        raise BadFilter(f"{term.name} is a list, so it takes =, != or IN, and not {term.operator}", term.at)
    held = " or ".join(_IN_WORDS[kind] for kind in sorted(kinds))
    raise BadFilter(f"{term.name} is {held}, and cannot be compared with {_IN_WORDS[given]}", term.at)


def _as_stored(term: Term, fields: MovieFields) -> set[Value]:
    """A field is matched in any letter case, and an attribute as it is written."""
    if not isinstance(term.values[0], str):
        return set(term.values)
    texts = [tidied(str(value)) for value in term.values]
    if term.name == "genre":
        return {spelling for text in texts for spelling in fields.genre_spellings.get(text.casefold(), ())}
    if term.name == "person":
        return set(map(normalise, texts))
    return set(map(str.lower, texts) if term.name in FIELD_KINDS else texts)


def _stretch(column: Column, comparison: str, value: Value) -> tuple[int, int]:
    start, end = column.span(value)
    if comparison in ("<", "<="):
        return 0, start if comparison == "<" else end
    if comparison in (">", ">="):
        return end if comparison == ">" else start, len(column.places)
    return start, end
