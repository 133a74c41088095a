"""The movies by their values: a sorted column for each field and attribute that a filter can name."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import accumulate, chain, pairwise
from typing import Any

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

_STRETCHES, _SHORTEST_STRETCH = 32, 4  # a column has about so many cuts for each value that a movie has
_NONE = np.empty(0, np.intp)


class Column:
    """Distinct values in order, and `places` in order of their values. So any comparison is a stretch of `places`.

    Long stretches come from bitmaps, which are kept for some `cuts` between values. Each is of the places before its
    cut, so two of them differ in the places between. That holds for a stretch in which no place comes twice.
    """

    def __init__(self, values: Sequence[Any] = (), sizes: Array = _NONE, places: Array = _NONE, size: int = 0) -> None:
        self.values, self.places, self._starts = values, places, np.r_[0, sizes.cumsum()]
        step = max(_SHORTEST_STRETCH, size // _STRETCHES)
        regular = self._starts[np.searchsorted(self._starts, np.arange(0, len(places), step))]
        self._cuts = np.unique(np.r_[regular, self._starts[:-1][sizes >= step], len(places)]).tolist()
        stretches = [bitmap(size), *(bitmap(size, places[start:end]) for start, end in pairwise(self._cuts))]
        self._bitmaps = list(accumulate(stretches, np.bitwise_xor))
        self._held = reduce(np.bitwise_or, stretches)

    def span(self, value: Any) -> tuple[int, int]:
        """Where its places are, or would be."""
        number = bisect_left(self.values, value)
        is_there = number < len(self.values) and self.values[number] == value
        return self._starts.item(number), self._starts.item(number + is_there)

    def holding(self, value: Any) -> Array:
        return self.places[slice(*self.span(value))]

    def each_value(self) -> Array:
        """That of each of `places`."""
        return np.array(self.values, object).repeat(np.diff(self._starts))

    def groups(self) -> Iterator[tuple[Any, Array]]:
        """Each value, with its places."""
        return (
            (value, self.places[start:end])
            for value, (start, end) in zip(self.values, pairwise(self._starts), strict=True)
        )

    def add_held(self, bits: Array) -> None:
        """Sets the bits of the places that have any value."""
        bits[: len(self._held)] |= self._held

    def add_stretch(self, bits: Array, start: int, end: int) -> None:
        """Likewise, of `places[start:end]`. `bits` may be of more movies than there were when this was made."""
        first, last = bisect_left(self._cuts, start), bisect_right(self._cuts, end) - 1
        rest = [(start, end)]
        if first < last:
            bits[: len(self._held)] |= self._bitmaps[first] ^ self._bitmaps[last]
            rest = [(start, self._cuts[first]), (self._cuts[last], end)]
        if places := [self.places[low:high] for low, high in rest if low < high]:
            bits |= bitmap(8 * len(bits), *places)

    def changed(self, is_changed: Array, holders: Holders) -> "Column":
        """The places of that mask lose their values, and get those of `holders`."""
        values, is_kept = np.array(self.values, object), ~is_changed.take(self.places)
        sizes = np.diff(np.r_[0, is_kept.cumsum()][self._starts])
        given = np.array(sorted(holders), object)
        given_sizes = np.array([len(holders[value]) for value in given], np.intp)
        numbers = np.searchsorted(values, given)
        at = np.r_[0, sizes.cumsum()][numbers].repeat(given_sizes)
        places = np.insert(self.places[is_kept], at, list(chain.from_iterable(map(holders.__getitem__, given))))
        is_new = np.searchsorted(values, given, "right") == numbers
        sizes[numbers[~is_new]] += given_sizes[~is_new]
        values = np.insert(values, numbers[is_new], given[is_new])
        sizes = np.insert(sizes, numbers[is_new], given_sizes[is_new])
        return Column(values[sizes > 0].tolist(), sizes[sizes > 0], places, len(is_changed))


def bitmap(size: int, *places: Array) -> Array:
    """A bit for each of so many places, which is set for those."""
    if not places:
        return np.zeros(-(-size // 8), np.uint8)
    mask = np.zeros(size, bool)
    for own in places:
        mask[own] = True
    return np.packbits(mask)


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
        for genre in set(movie.genres):
            genres[genre].append(place)
        for tag in {one.tag.lower() for one in movie.all_tags()}:
            tags[tag].append(place)
        for person in set(map(plain, (*movie.directors, *movie.cast))):
            people[person].append(place)
        for name, value in movie.attributes.items():
            holders = found[name, kind_of(value)]
            for item in set(value or [EMPTY_LIST]) if isinstance(value, list) else [value]:
                holders[item].append(place)
    return found
