"""Title search that forgives case, accents, a moved article, an unfinished word, a typo and a year off by one.

A generation's titles are kept in memory: a typo can be anywhere, so no key order would find it.
"""

import hashlib
import math
from collections.abc import Callable, Container, Iterable, Mapping
from copy import copy
from enum import IntEnum
from functools import partial, reduce
from typing import NamedTuple, Self

import msgspec
import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from reelrank import __version__
from reelrank.domain.movies import Movie
from reelrank.domain.titles import SHORT_FORMS, normalise, parse_title, shortened, spellings_of, without_article
from reelrank.serving.catalogue.columns import Array
from reelrank.serving.catalogue.mapped_arrays import Arrays, Terms, Texts

_MAX_QUERY_WORDS = 24
_CANDIDATES = 200  # of the many titles that a short query fits, only the most rated are scored
_ENOUGH_MATCHES = 3  # with fewer, a typo is suspected

_SERIES_SHARE = 0.05  # of the votes of the best known of a series: with fewer, a namesake is not counted as a sequel


class _Fit(IntEnum):
    TYPO = 1
    WORDS = 2
    SEQUEL = 3  # "matrix 2", by its place in the series
    WHOLE = 4


class _Score(NamedTuple):
    fit: _Fit
    year_fit: int  # 2 for the year that was typed, 1 for one beside it, -1 for another, 0 if either is unknown
    is_main_title: bool
    appeal: float

    @property
    def order(self) -> "_Score":
        """A whole title of another year is no better than some words: "thor 2017" means a sequel."""
        return self._replace(fit=min(self.fit, _Fit.WORDS)) if self.year_fit < 0 else self


class Name(NamedTuple):
    """One of a movie's titles, normalised."""

    text: str
    movie_id: str
    year: int | None
    votes: int
    is_main: bool


class TitleIndex:
    """Its names are numbered from the most rated down."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._texts, self._movie_ids = Texts(arrays, "texts"), Texts(arrays, "movie_ids")
        self._words, self._spellings = Terms(arrays, "words"), Terms(arrays, "spellings")
        self._places: Array = np.empty(0, np.int32)
        self._passes: Array | None = None

    @classmethod
    def of(cls, movies: Iterable[Movie], votes: Iterable[int]) -> Self:
        names = [
            name
            for movie, count in zip(movies, votes, strict=True)
            for name in {
                text: Name(text, movie.movie_id, movie.year, count, title == movie.title)
                for title in movie.all_titles
                for text in [normalise(title)]
            }.values()
        ]
        names.sort(key=lambda name: (-name.votes, name.text, name.movie_id))
        words = (name.text.split() for name in names)
        return cls(
            {
                **Texts.arrays("texts", (name.text for name in names)),
                **Texts.arrays("movie_ids", (name.movie_id for name in names)),
                **Terms.arrays("words", ({*own, *(SHORT_FORMS.get(word, word) for word in own)} for own in words)),
                **Terms.arrays("spellings", (spellings_of(name.text) for name in names)),
                "facts": np.fromiter(
                    ((name.year or 0, name.votes, name.is_main) for name in names), np.dtype((int, 3))
                ),
            }
        )

    @staticmethod
    def fingerprint(movies: Iterable[Movie]) -> str:
        """Of all that their index depends on, apart from votes."""
        digest = hashlib.blake2b(__version__.encode(), digest_size=8)
        for movie in movies:
            digest.update(msgspec.msgpack.encode((movie.movie_id, movie.all_titles, movie.year)))
        return digest.hexdigest()

    def placed(self, places: Mapping[str, int]) -> Self:
        """Told each movie's place, which `among` needs."""
        movie_ids = self._movie_ids.within(range(len(self._movie_ids)))
        self._places = np.fromiter(map(places.__getitem__, movie_ids), np.int32)
        return self

    def among(self, passes: Array | None) -> Self:
        """Of only the places of that mask, so that other movies cannot use up the candidates."""
        index: Self = copy(self)
        index._passes = passes
        return index

    def matches(self, query: str) -> list[tuple[_Score, str]]:
        """With their movies' ids."""
        title, year, _ = parse_title(query)
        text = " ".join(normalise(title).split()[:_MAX_QUERY_WORDS])
        scores = self._scores(text, year)
        # In "heat 1995" the number is a year; in "blade runner 2049" it is not. Both readings compete.
        start, _, last_word = text.rpartition(" ")
        if start and len(last_word) == 4 and last_word.isdecimal():
            for number, score in self._scores(start, int(last_word)).items():
                if score.year_fit > 0 or (score.fit is _Fit.WHOLE and number not in scores):
                    scores[number] = max(score, scores.get(number, score))
        return [(score, self._movie_ids[number]) for number, score in scores.items()]

    def _scores(self, text: str, year: int | None) -> dict[int, _Score]:
        """By the name's number."""
        if not text:
            return {}
        bare = without_article(text)
        whole = self._spelled(spellings_of(text))
        by_words = self._having_words(bare, self._readings)
        tiers = dict.fromkeys(by_words, _Fit.WORDS) | dict.fromkeys(whole, _Fit.WHOLE)
        first, _, last = shortened(text).rpartition(" ")
        if first and not whole and last in ("1", "i"):
            tiers |= dict.fromkeys(whole := self._spelled(spellings_of(first)), _Fit.WHOLE)
        elif first and not tiers and last in set("23456789"):
            tiers = dict.fromkeys(self._series(first)[int(last) - 1 : int(last)], _Fit.SEQUEL)
        if not whole and len(by_words) < _ENOUGH_MATCHES:
            run_together = bare.replace(" ", "")
            misspelt = self._having_words(bare, lambda word: self._readings(word) + self._misspellings(word))
            misspelt += self._candidates(self._spellings.holders([self._spellings.starting(run_together)]))
            nearly_whole = [] if bare[-1].isdigit() else self._spelled(_near_terms(run_together, self._spellings))
            # A famous title with one slip is likelier than an obscure one that happens to contain the slip.
            tiers = dict.fromkeys(misspelt, _Fit.TYPO) | dict.fromkeys(nearly_whole, _Fit.WORDS) | tiers
        return {number: _score(self._name(number), fit, text, year) for number, fit in tiers.items()}

    def _series(self, start: str) -> list[int]:
        """The well-known movies whose titles begin so, oldest first."""
        bare = without_article(start)
        having = {number: self._name(number) for number in self._having_words(bare, self._readings)}
        members = {
            number: name
            for number, name in having.items()
            if name.is_main and name.year and f"{without_article(shortened(name.text))} ".startswith(f"{bare} ")
        }
        fewest = _SERIES_SHARE * max((name.votes for name in members.values()), default=0)
        return sorted((n for n in members if members[n].votes >= fewest), key=lambda number: members[number].year or 0)

    def _name(self, number: int) -> Name:
        year, votes, is_main = self.arrays["facts"][number].tolist()
        return Name(self._texts[number], self._movie_ids[number], year or None, votes, bool(is_main))

    def _having_words(self, text: str, readings: Callable[[str], list[range]]) -> list[int]:
        matches = (self._words.holders(readings(word)) for word in set(text.split()))
        return self._candidates(reduce(partial(np.intersect1d, assume_unique=True), matches))

    def _spelled(self, spellings: Iterable[str]) -> list[int]:
        return self._candidates(self._spellings.holders(list(map(self._spellings.exactly, spellings))))

    def _candidates(self, numbers: Array) -> list[int]:
        if self._passes is not None:
            numbers = numbers[self._passes.take(self._places[numbers], mode="clip")]  # the index may be the newer
        candidates: list[int] = numbers[:_CANDIDATES].tolist()
        return candidates

    def _readings(self, word: str) -> list[range]:
        return [self._words.starting(word), self._words.exactly(SHORT_FORMS.get(word, word))]

    def _misspellings(self, word: str) -> list[range]:
        """Words that are a slip away, or would be once `word` is finished."""
        words = self._words
        starts = _near(word, sorted({known[: len(word)] for known in words.texts.within(words.starting(word[:2]))}))
        return [*map(words.exactly, _near_terms(word, words)), *map(words.starting, starts)]


class TitleSearch(NamedTuple):
    """The movies that were edited have a small index of their own, so that the large one is built only once."""

    loaded: TitleIndex
    edited: TitleIndex
    edited_ids: Container[str]

    def search(self, query: str, among: Array | None = None) -> dict[str, bool]:
        """Movie ids, best match first. Each says whether the query is one of its titles, and no year fits better."""
        loaded, edited = self.loaded.among(among), self.edited.among(among)
        matches = [match for match in loaded.matches(query) if match[1] not in self.edited_ids]
        ranked = sorted(matches + edited.matches(query), key=lambda match: match[0].order, reverse=True)
        found: dict[str, bool] = {}
        for score, movie_id in ranked:
            found.setdefault(movie_id, score.fit is _Fit.WHOLE and score.year_fit >= max(0, ranked[0][0].year_fit))
        return found


def _score(name: Name, fit: _Fit, text: str, year: int | None) -> _Score:
    year_fit = {0: 2, 1: 1}.get(abs(name.year - year), -1) if year and name.year else 0
    return _Score(fit, year_fit, name.is_main or fit is not _Fit.WHOLE, _appeal(name, text))


def _slips(word: str) -> int:
    return 0 if len(word) < 4 else 1 if len(word) < 9 else 2


def _near(word: str, known: list[str]) -> list[str]:
    found = (
        process.extract(word, known, scorer=OSA.distance, score_cutoff=slips, limit=50)
        if (slips := _slips(word))
        else []
    )
    return [match for match, _, _ in found]


def _near_terms(word: str, terms: Terms) -> list[str]:
    return _near(word, terms.of_lengths(len(word) - _slips(word), len(word) + _slips(word)))


def _appeal(name: Name, text: str) -> float:
    """Popularity, raised by each way in which the title fits the query more closely."""
    bare = without_article(text)
    fits = name.text == text, without_article(name.text).startswith(bare), f" {bare} " in f" {name.text} "
    return math.log1p(name.votes) + sum(fits)
