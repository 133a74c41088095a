"""Title search that forgives case, accents, a moved article, an unfinished word, a typo and a year off by one.

Each web worker keeps a generation's titles in memory: a typo can be anywhere, so no key order would find it.
"""

import heapq
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from enum import IntEnum
from typing import NamedTuple, Self

from rapidfuzz import process
from rapidfuzz.distance import OSA

from reelrank.domain.movies import Movie
from reelrank.domain.titles import SHORT_FORMS, normalise, parse_title, shortened, spellings_of, without_article
from reelrank.serving.keys import row_key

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
    def __init__(self, names: Iterable[Name]) -> None:
        self._names = sorted(names, key=lambda name: -name.votes)
        self._by_word: defaultdict[str, list[int]] = defaultdict(list)
        self._by_spelling: defaultdict[str, list[int]] = defaultdict(list)
        for number, name in enumerate(self._names):
            for spelling in spellings_of(name.text):
                self._by_spelling[spelling].append(number)
            words = name.text.split()
            for word in {*words, *(SHORT_FORMS.get(word, word) for word in words)}:
                self._by_word[word].append(number)
        self._words = sorted(self._by_word)
        self._spellings = sorted(self._by_spelling)

    @classmethod
    def of(cls, movies: Iterable[Movie], votes: Iterable[int]) -> Self:
        names = {
            row_key(text, movie.movie_id): Name(text, movie.movie_id, movie.year, count, title == movie.title)
            for movie, count in zip(movies, votes, strict=True)
            for title in (*movie.other_titles, movie.title)
            for text in [normalise(title)]
        }
        return cls(names[key] for key in sorted(names))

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
        return [(score, self._names[number].movie_id) for number, score in scores.items()]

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
            misspelt += self._spelled(_completions(run_together, self._spellings))
            nearly_whole = [] if bare[-1].isdigit() else self._spelled(_near(run_together, self._spellings))
            # A famous title with one slip is likelier than an obscure one that happens to contain the slip.
            tiers = dict.fromkeys(misspelt, _Fit.TYPO) | dict.fromkeys(nearly_whole, _Fit.WORDS) | tiers
        return {number: _score(self._names[number], fit, text, year) for number, fit in tiers.items()}

    def _series(self, start: str) -> list[int]:
        """The well-known movies whose titles begin so, oldest first."""
        bare = without_article(start)
        having = {number: self._names[number] for number in self._having_words(bare, self._readings)}
        members = {
            number: name
            for number, name in having.items()
            if name.is_main and name.year and f"{without_article(shortened(name.text))} ".startswith(f"{bare} ")
        }
        fewest = _SERIES_SHARE * max((name.votes for name in members.values()), default=0)
        return sorted((n for n in members if members[n].votes >= fewest), key=lambda number: members[number].year or 0)

    def _having_words(self, text: str, readings: Callable[[str], list[str]]) -> list[int]:
        matches = ({n for reading in readings(word) for n in self._by_word[reading]} for word in set(text.split()))
        return heapq.nsmallest(_CANDIDATES, set.intersection(*matches))

    def _spelled(self, spellings: Iterable[str]) -> list[int]:
        numbers = {number for spelling in spellings for number in self._by_spelling.get(spelling, ())}
        return heapq.nsmallest(_CANDIDATES, numbers)

    def _readings(self, word: str) -> list[str]:
        return _completions(word, self._words) + ([SHORT_FORMS[word]] if SHORT_FORMS.get(word) in self._by_word else [])

    def _misspellings(self, word: str) -> list[str]:
        """Words that are a slip away, or would be once `word` is finished."""
        starts = _near(word, list({known[: len(word)] for known in _completions(word[:2], self._words)}))
        return _near(word, self._words) + [known for start in starts for known in _completions(start, self._words)]


class TitleSearch(NamedTuple):
    """The movies that were edited have a small index of their own, so that the large one is built only once."""

    loaded: TitleIndex
    edited: TitleIndex
    edited_ids: Container[str]

    def search(self, query: str) -> dict[str, bool]:
        """Movie ids, best match first. Each says whether the query is one of its titles, and no year fits better."""
        matches = [match for match in self.loaded.matches(query) if match[1] not in self.edited_ids]
        ranked = sorted(matches + self.edited.matches(query), key=lambda match: match[0].order, reverse=True)
        found: dict[str, bool] = {}
        for score, movie_id in ranked:
            found.setdefault(movie_id, score.fit is _Fit.WHOLE and score.year_fit >= max(0, ranked[0][0].year_fit))
        return found


def _completions(start: str, ordered: list[str]) -> list[str]:
    return ordered[bisect_left(ordered, start) : bisect_left(ordered, start + chr(0x10FFFF))]


def _score(name: Name, fit: _Fit, text: str, year: int | None) -> _Score:
    year_fit = {0: 2, 1: 1}.get(abs(name.year - year), -1) if year and name.year else 0
    return _Score(fit, year_fit, name.is_main or fit is not _Fit.WHOLE, _appeal(name, text))


def _near(word: str, known: list[str]) -> list[str]:
    slips = 0 if len(word) < 4 else 1 if len(word) < 9 else 2
    found = process.extract(word, known, scorer=OSA.distance, score_cutoff=slips, limit=50) if slips else []
    return [match for match, _, _ in found]


def _appeal(name: Name, text: str) -> float:
    """Popularity, raised by each way in which the title fits the query more closely."""
    bare = without_article(text)
    fits = name.text == text, without_article(name.text).startswith(bare), f" {bare} " in f" {name.text} "
    return math.log1p(name.votes) + sum(fits)
