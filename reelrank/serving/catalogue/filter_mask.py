"""Which movies pass a filter. As in SQL, a condition on a missing value is neither true nor false."""

import operator
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import reduce

import numpy as np

from reelrank.domain.attributes import FILTER_FIELDS, Kind, kind_of
from reelrank.domain.movies import tidied
from reelrank.domain.titles import normalise
from reelrank.serving.catalogue.columns import FIELD_KINDS, Array, Column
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


def mask_of(wanted: Filter, fields: MovieFields, figures: Figures, outcome: bool = True) -> Array:
    """The places, listed or not, for which it has that outcome. Raises `BadFilter`."""
    if isinstance(wanted, Term):
        return _term_mask(wanted, fields, figures, outcome)
    if isinstance(wanted, Not):
        return mask_of(wanted.parts[0], fields, figures, not outcome)
    needs_all = isinstance(wanted, AllOf) == outcome  # AND is true if all its parts are, and OR false if all are
    masks = [mask_of(part, fields, figures, outcome) for part in wanted.parts]
    return reduce(operator.and_ if needs_all else operator.or_, masks or [np.full(len(fields.movies), needs_all)])


def _term_mask(term: Term, fields: MovieFields, figures: Figures, outcome: bool) -> Array:
    name, size = term.name, len(fields.movies)
    if name not in figures and name not in fields.columns:
        close = get_close_matches(name, [*FILTER_FIELDS, *fields.columns], 1)
        hint = f"Did you mean {close[0]}?" if close else f"The fields are {', '.join(FILTER_FIELDS)}"
        raise BadFilter(f"{name[:50]!r} is no field, and no movie has such an attribute. {hint}", term.at)
    kinds: list[Kind] = ["number"] if name in figures else list(fields.columns[name])
    if term.operator in ("IS NULL", "IS NOT NULL"):
        is_there = ~np.isnan(figures[name]) if name in figures else fields.having(name, *kinds)
        return is_there if outcome == (term.operator == "IS NOT NULL") else ~is_there

    kinds = _compared_kinds(term, kinds)
    if name in figures:
        compare = _ORDERS.get(term.operator, operator.eq)
        fits: Array = reduce(operator.or_, (compare(figures[name], value) for value in term.values))
    else:
        fits, values = np.zeros(size, bool), _as_stored(term, fields)
        for kind in kinds:
            for places in _fitting(fields.columns[name][kind], term.operator, values):
                fits[places] = True
    if outcome != (term.operator == "!="):
        return fits
    if FIELD_KINDS.get(name) == "list":  # never missing: a movie without genres has an empty list
        return ~fits
    return ~fits & (~np.isnan(figures[name]) if name in figures else fields.having(name, *kinds))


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


def _fitting(column: Column, comparison: str, values: Iterable[Value]) -> Iterable[Array]:
    for start, end in map(column.span, values):
        bounds = {"<": (0, start), "<=": (0, end), ">": (end, None), ">=": (start, None)}.get(comparison, (start, end))
        yield column.places[slice(*bounds)]
