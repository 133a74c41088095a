"""The movies by their values: a sorted column for each field and attribute that a filter can name."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reelrank.domain.attributes import Kind, kind_of
from reelrank.domain.movies import Movie
from reelrank.domain.titles import normalise

Array = NDArray[Any]
Holders = dict[Any, list[int]]  # the places that have each value
Columns = Mapping[str, Mapping[Kind, "Column"]]  # by name; movies may differ in the kind of an attribute

FIELD_KINDS: dict[str, Kind] = {
    "type": "text",
    "year": "number",
    "runtime": "number",
    "genre": "list",
    "tag": "list",
    "person": "list",
}
EMPTY_LIST = "\0"  # what an attribute's empty list holds, so that it is not missing. No text has this character


class Column(NamedTuple):
    """Pairs of a value and a place, in order of value. So any comparison is a stretch of `places`."""

    values: Array = np.empty(0, object)
    places: Array = np.empty(0, np.intp)

    def span(self, value: Any) -> tuple[int, int]:
        start = bisect_left(self.values, value)
        return start, bisect_right(self.values, value, start)

    def holding(self, value: Any) -> Array:
        return self.places[slice(*self.span(value))]

    def groups(self) -> Iterator[tuple[Any, Array]]:
        """Each value once, with its places."""
        start = 0
        while start < len(self.values):
            end = bisect_right(self.values, value := self.values[start], start)
            yield value, self.places[start:end]
            start = end

    def changed(self, is_changed: Array, holders: Holders) -> "Column":
        """The places of that mask lose their values, and get those of `holders`."""
        is_kept = ~is_changed.take(self.places)
        values, places = self if is_kept.all() else (self.values[is_kept], self.places[is_kept])
        new = np.array(sorted(holders), object)
        sizes = np.array([len(holders[value]) for value in new], np.intp)
        at = np.searchsorted(values, new).repeat(sizes)
        new_places = np.fromiter(chain.from_iterable(map(holders.__getitem__, new)), np.intp)
        return Column(np.insert(values, at, new.repeat(sizes)), np.insert(places, at, new_places))


NO_COLUMNS: Columns = {name: {kind: Column()} for name, kind in FIELD_KINDS.items()}


def changed_columns(
    columns: Columns, is_changed: Array, before: Mapping[int, Movie], after: Mapping[int, Movie]
) -> Columns:
    """The movies are by place. A column in which none of them has changed is shared with `columns`."""
    old, new = _holders(before.items()), _holders(after.items())
    result = {name: dict(kinds) for name, kinds in columns.items()}
    for name, kind in old.keys() | new.keys():
        if old[name, kind] != new[name, kind]:
            kinds = result.setdefault(name, {})
            kinds[kind] = kinds.get(kind, Column()).changed(is_changed, new[name, kind])
            if not len(kinds[kind].places) and name not in FIELD_KINDS:
                del kinds[kind]
    return {name: kinds for name, kinds in result.items() if kinds}


def _holders(movies: Iterable[tuple[int, Movie]]) -> defaultdict[tuple[str, Kind], Holders]:
    found: defaultdict[tuple[str, Kind], Holders] = defaultdict(lambda: defaultdict(list))
    types, years, runtimes, genres, tags, people = (found[key] for key in FIELD_KINDS.items())
    plain = cache(normalise)
    for place, movie in movies:
        types[movie.type].append(place)
        if movie.year is not None:
            years[movie.year].append(place)
        if movie.runtime is not None:
            runtimes[movie.runtime].append(place)
        for genre in movie.genres:
            genres[genre].append(place)
        for one in movie.all_tags():
            tags[one.tag.lower()].append(place)
        for person in (*movie.directors, *movie.cast):
            people[plain(person)].append(place)
        for name, value in movie.attributes.items():
            holders = found[name, kind_of(value)]
            for item in (value or [EMPTY_LIST]) if isinstance(value, list) else [value]:
                holders[item].append(place)
    return found
