"""Title search that forgives case, accents, a moved article, an unfinished word and a typo.

Each web worker keeps a generation's titles in memory: a typo can be anywhere, so no key order would find it.
"""

import heapq
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple, Self

from rapidfuzz import process
from rapidfuzz.distance import OSA

from reelrank.domain.movies import Movie
from reelrank.domain.titles import normalise, parse_title, without_article
from reelrank.serving.keys import row_key

_MAX_QUERY_WORDS = 24
_CANDIDATES = 200  # of the many titles that a short query fits, only the most rated are scored
_ENOUGH_MATCHES = 3  # with fewer, a typo is suspected

# Sequels and counts are typed as digits, however the poster spells them.
_DIGITS = {
    word: str(number)
    for words in ("ii iii iv v vi vii viii ix x", "two three four five six seven eight nine ten eleven twelve thirteen")
    for number, word in enumerate(words.split(), start=2)
}

_Score = tuple[int, bool, float]


class Name(NamedTuple):
    """One of a movie's titles, normalised."""

    text: str
    movie_id: str
    year: int | None
    votes: int


class TitleIndex:
    def __init__(self, names: Iterable[Name]) -> None:
        self._names = sorted(names, key=lambda name: -name.votes)
        self._by_word: defaultdict[str, list[int]] = defaultdict(list)
        self._by_spelling: defaultdict[str, list[int]] = defaultdict(list)
        for number, name in enumerate(self._names):
            for spelling in _spellings(name.text):
                self._by_spelling[spelling].append(number)
            words = name.text.split()
            for word in {*words, *(_DIGITS.get(word, word) for word in words)}:
                self._by_word[word].append(number)
        self._words = sorted(self._by_word)
        self._spellings = sorted(self._by_spelling)

    @classmethod
    def of(cls, movies: Iterable[Movie], votes: Iterable[int]) -> Self:
        names = {
            row_key(text, movie.movie_id): Name(text, movie.movie_id, movie.year, count)
            for movie, count in zip(movies, votes, strict=True)
            for text in map(normalise, (movie.title, *movie.other_titles))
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
                if self._names[number].year == int(last_word):
                    scores[number] = max(score, scores.get(number, score))
        return [(score, self._names[number].movie_id) for number, score in scores.items()]

    def _scores(self, text: str, year: int | None) -> dict[int, _Score]:
        """Per name: how it matched (the whole title, its words, a typo), whether the year fits, and its appeal."""
        if not text:
            return {}
        bare = without_article(text)
        whole = self._spelled(_spellings(text))
        by_words = self._having_words(bare, self._readings)
        tiers = dict.fromkeys(by_words, 2) | dict.fromkeys(whole, 3)
        if not whole and len(by_words) < _ENOUGH_MATCHES:
            run_together = min(_spellings(bare), key=len)
            misspelt = self._having_words(bare, lambda word: self._readings(word) + self._misspellings(word))
            misspelt += self._spelled(_completions(run_together, self._spellings))
            nearly_whole = [] if bare[-1].isdigit() else self._spelled(_near(run_together, self._spellings))
            # A famous title with one slip is likelier than an obscure one that happens to contain the slip.
            tiers = dict.fromkeys(misspelt, 1) | dict.fromkeys(nearly_whole, 2) | tiers
        return {
            number: (tier, self._names[number].year == year and year is not None, _appeal(self._names[number], text))
            for number, tier in tiers.items()
        }

    def _having_words(self, text: str, readings: Callable[[str], list[str]]) -> list[int]:
        matches = ({n for reading in readings(word) for n in self._by_word[reading]} for word in set(text.split()))
        return heapq.nsmallest(_CANDIDATES, set.intersection(*matches))

    def _spelled(self, spellings: Iterable[str]) -> list[int]:
        numbers = {number for spelling in spellings for number in self._by_spelling.get(spelling, ())}
        return heapq.nsmallest(_CANDIDATES, numbers)

    def _readings(self, word: str) -> list[str]:
        return _completions(word, self._words) + ([_DIGITS[word]] if _DIGITS.get(word) in self._by_word else [])

    def _misspellings(self, word: str) -> list[str]:
        """Words that are a slip away, or would be once `word` is finished."""
        starts = _near(word, list({known[: len(word)] for known in _completions(word[:2], self._words)}))
        return _near(word, self._words) + [known for start in starts for known in _completions(start, self._words)]


class TitleSearch(NamedTuple):
    """The movies that were edited have a small index of their own, so that the large one is built only once."""

    loaded: TitleIndex
    edited: TitleIndex
    edited_ids: Container[str]

    def search(self, query: str) -> list[str]:
        """Movie ids, best match first."""
        matches = [match for match in self.loaded.matches(query) if match[1] not in self.edited_ids]
        ranked = sorted(matches + self.edited.matches(query), key=lambda match: match[0], reverse=True)
        return list(dict.fromkeys(movie_id for _, movie_id in ranked))


def _completions(start: str, ordered: list[str]) -> list[str]:
    return ordered[bisect_left(ordered, start) : bisect_left(ordered, start + chr(0x10FFFF))]


def _spellings(text: str) -> set[str]:
    """With and without the article. Spaces go and numbers become digits, so "spiderman2" is "Spider-Man II"."""
    return {"".join(_DIGITS.get(word, word) for word in form.split()) for form in (text, without_article(text))}


def _near(word: str, known: list[str]) -> list[str]:
    slips = 0 if len(word) < 4 else 1 if len(word) < 9 else 2
    found = process.extract(word, known, scorer=OSA.distance, score_cutoff=slips, limit=50) if slips else []
    return [match for match, _, _ in found]


def _appeal(name: Name, text: str) -> float:
    """Popularity, raised by each way in which the title fits the query more closely."""
    bare = without_article(text)
    fits = name.text == text, without_article(name.text).startswith(bare), f" {bare} " in f" {name.text} "
    return math.log1p(name.votes) + sum(fits)
