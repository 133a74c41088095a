"""Which movies are parts of one series, or remakes, going by how their titles begin."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from reelrank.domain.titles import normalise, without_article
from reelrank.features.recommend.inputs.history import Array

_SUBTITLE = re.compile(r":\s| - | and the | & the ")
_NUMBER = re.compile(r" (?:(?:part|vol|volume|chapter|episode) \w+|\d|3d|[ivx]{2,4}|v|x)\b.*")
_ENDING = re.compile(r"(?<=[a-z]{5})[s\d]$")  # as in "Aliens" and "Alien³"
_LEADING = 0.75  # one word is a name, and no common word, if it leads this share of the titles that have it
_SOME, _ALIKE, _VERY_ALIKE = 0.3, 0.45, 0.65  # in genres
_FEW = 5  # so few movies may be alike by chance


def series(titles: Sequence[str], kinds: Array) -> Array:
    """A number for each movie, which only those of one series share.

    A movie's name is its title without subtitle and number. "Alien" and "Alien: Covenant" have one name, and need only
    share some genres. Titles that begin with a name, as "Batman Returns" does, are a series if all that begin so are of
    one kind. "Big Fish" and "Big Daddy" are not.
    """
    names, by_name, by_start = list(map(_name, titles)), defaultdict(list), defaultdict(list)
    for movie, name in enumerate(names):
        by_name[name].append(movie)
    for movie, name in enumerate(names):
        for length in range(1, len(name) + 1):
            if name[:length] in by_name:
                by_start[name[:length]].append(movie)

    uses = Counter(word for name in names for word in name)
    groups = [movies for name, movies in by_name.items() if name and any(_is_part(titles[one]) for one in movies)]
    for start in sorted(by_start, key=len, reverse=True):  # a shorter name takes in the longer ones
        movies = by_start[start]
        is_name = len(movies) > 1 and (len(start) > 1 or len(movies) >= _LEADING * uses[start[0]])
        if is_name and _likeness(kinds[movies], unknown=0).mean() >= (_ALIKE if len(movies) > _FEW else _VERY_ALIKE):
            groups.append(movies)
    numbers = np.arange(len(titles), dtype=np.int32)
    for movies in groups:
        if len(movies) > 1:
            members = np.array(movies)[_likeness(kinds[movies], unknown=1) >= _SOME]
            numbers[members] = members[:1]
    return numbers


def _likeness(kinds: Array, unknown: float) -> Array:
    """Of each row to the others that have genres, on average."""
    is_known = kinds.any(axis=1)
    sums, others = (kinds * (kinds.sum(axis=0) - kinds)).sum(axis=1), np.count_nonzero(is_known) - 1
    return np.where(is_known & (others > 0), sums / max(others, 1), unknown)


def _is_part(title: str) -> bool:
    return bool(_SUBTITLE.search(title) or _NUMBER.search(title.casefold()))


@lru_cache(maxsize=1 << 17)
def _name(title: str) -> tuple[str, ...]:
    name = _NUMBER.sub("", without_article(normalise(_SUBTITLE.split(title)[0])))
    return tuple(_ENDING.sub("", name).split())
