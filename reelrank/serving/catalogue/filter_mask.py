"""Which movies pass a filter. As in SQL, a condition on a missing value is neither true nor false."""

import operator
from collections.abc import Mapping
from difflib import get_close_matches
from functools import reduce
from itertools import product

import numpy as np

from reelrank.domain.attributes import FILTER_FIELDS, Kind, kind_of
from reelrank.domain.movies import tidied
from reelrank.domain.titles import normalise
from reelrank.serving.catalogue.columns import FIELD_KINDS, Array, Column, bitmap
from reelrank.serving.catalogue.filter import AllOf, BadFilter, Filter, Not, Term, Value
from reelrank.serving.catalogue.movie_fields import MovieFields

Figures = Mapping[str, Array]  # numbers that votes change, for each place. A missing one is NaN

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
    name, is_of_null = term.name, term.operator in ("IS NULL", "IS NOT NULL")
    if name not in figures and name not in fields.columns:
        close = get_close_matches(name, [*FILTER_FIELDS, *fields.columns], 1)
        hint = f"Did you mean {close[0]}?" if close else f"The fields are {', '.join(FILTER_FIELDS)}"
        raise BadFilter(f"{name[:50]!r} is no field, and no movie has such an attribute. {hint}", term.at)
    kinds: list[Kind] = ["number"] if name in figures else list(fields.columns[name])

    def held(kinds: list[Kind]) -> Array:
        if name in figures:
            return np.packbits(~np.isnan(figures[name]))
        bits = bitmap(len(fields.movies))
        for kind in kinds:
            fields.columns[name][kind].add_held(bits)
        return bits

    if is_of_null:
        return held(kinds) if outcome == (term.operator == "IS NOT NULL") else ~held(kinds)
    kinds = _compared_kinds(term, kinds)
    if name in figures:
        compare = _ORDERS.get(term.operator, operator.eq)
        fits = np.packbits(reduce(operator.or_, (compare(figures[name], value) for value in term.values)))
    else:
        fits = bitmap(len(fields.movies))
        for value, kind in product(_as_stored(term, fields), kinds):
            column = fields.columns[name][kind]
            column.add_stretch(fits, *_stretch(column, term.operator, value))
    if outcome != (term.operator == "!="):
        return fits
    # A movie without genres, tags or people has an empty list, and lacks no value.
    return ~fits if FIELD_KINDS.get(name) == "list" else ~fits & held(kinds)


def _compared_kinds(term: Term, kinds: list[Kind]) -> list[Kind]:
    """Of those that movies have under its name. For this term, a value of another kind is missing."""
    given, *others = dict.fromkeys(map(kind_of, term.values))
    if others:
        raise BadFilter(f"the values for {term.name} mix {_IN_WORDS[given]} and {_IN_WORDS[others[0]]}", term.at)
    if term.operator in _ORDERS and set(kinds) == {"list"}:
        raise BadFilter(f"{term.name} is a list, so it takes =, != or IN, and not {term.operator}", term.at)
    fitting = {given, "list"} if given == "text" and term.operator not in _ORDERS else {given}
    if not (compared := [kind for kind in kinds if kind in fitting]):
        held = " or ".join(_IN_WORDS[kind] for kind in sorted(kinds))
        raise BadFilter(f"{term.name} is {held}, and cannot be compared with {_IN_WORDS[given]}", term.at)
    return compared


def _as_stored(term: Term, fields: MovieFields) -> set[Value]:
    """A field is matched in any letter case, and an attribute as it is written."""
    if not (texts := [tidied(value) for value in term.values if isinstance(value, str)]):
        return set(term.values)
    if term.name == "genre":
        return {spelling for text in texts for spelling in fields.genre_spellings.get(text.casefold(), ())}
    if term.name == "person":
        return set(map(normalise, texts))
    return set(map(str.lower, texts) if term.name in FIELD_KINDS else texts)


def _stretch(column: Column, comparison: str, value: Value) -> tuple[int, int]:
    (start, end), last = column.span(value), len(column.places)
    return {"<": (0, start), "<=": (0, end), ">": (end, last), ">=": (start, last)}.get(comparison, (start, end))
