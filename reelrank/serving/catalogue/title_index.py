"""The titles that a text may mean: as a whole, by some of their words, or with a typo.

A generation's titles are kept in memory: a typo can be anywhere, so no key order would find it.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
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
from reelrank.domain.titles import SHORT_FORMS, normalise, spellings_of, without_article
from reelrank.serving.catalogue.columns import Array
from reelrank.serving.catalogue.mapped_arrays import Arrays, Terms, Texts

_MAX_QUERY_WORDS = 24
_CANDIDATES = 200  # of the many titles that a short query fits, only the most rated are scored
_ENOUGH_MATCHES = 3  # with fewer, a typo is suspected
# Thai and Lao, Myanmar, Khmer, kana, Han, and Hangul, whose words take their particles without a space.
_UNSPACED = re.compile(
    r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\U00020000-\U0003ffff\uac00-\ud7a3]+"
)


class Fit(IntEnum):
    TYPO = 1
    SERIES = 2  # the other Matrix films, for "matrix 2"
    WORDS = 3
    SEQUEL = 4  # The Matrix Reloaded
    WHOLE = 5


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
        titles = {
            Name(text, movie.movie_id, movie.year, count, title == movie.title): title
            for movie, count in zip(movies, votes, strict=True)
            for text, title in {normalise(title): title for title in movie.all_titles}.items()
        }
        names = sorted(titles, key=lambda name: (-name.votes, name.text, name.movie_id))
        return cls(
            {
                **Texts.arrays("texts", (name.text for name in names)),
                **Texts.arrays("movie_ids", (name.movie_id for name in names)),
                **Terms.arrays("words", (_terms(titles[name], name.text) for name in names)),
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

    def fits(self, text: str) -> dict[Name, Fit]:
        """`text` is normalised."""
        bare = without_article(text)
        whole = self._spelled(spellings_of(text))
        by_words = self._having_words(bare, self._readings)
        for run in _UNSPACED.findall(bare):  # its pairs of signs may be scattered
            by_words = [number for number in by_words if run in self._texts[number]]
        fits = dict.fromkeys(by_words, Fit.WORDS) | dict.fromkeys(whole, Fit.WHOLE)
        if not whole and len(by_words) < _ENOUGH_MATCHES:
            fits = self._with_typos(bare) | fits
        return dict(zip(self._names(list(fits)), fits.values(), strict=True))

    def by_words(self, text: str, limit: int) -> dict[Name, Fit]:
        """The most rated names with all of its words, finished or not."""
        return dict.fromkeys(self._names(self._having_words(text, self._readings)[:limit]), Fit.WORDS)

    def _with_typos(self, text: str) -> dict[int, Fit]:
        run_together = text.replace(" ", "")
        misspelt = self._having_words(text, lambda word: self._readings(word) + self._misspellings(word))
        misspelt += self._candidates(self._spellings.holders([self._spellings.starting(run_together)]))
        nearly_whole = [] if text[-1].isdigit() else self._spelled(_near_terms(run_together, self._spellings))
        # A famous title with one slip is likelier than an obscure one that happens to contain the slip. In other
        # scripts than Latin, one sign more often makes another word.
        nearly = Fit.WORDS if text.isascii() else Fit.TYPO
        return dict.fromkeys(misspelt, Fit.TYPO) | dict.fromkeys(nearly_whole, nearly)

    def _names(self, numbers: list[int]) -> list[Name]:
        facts = zip(numbers, self.arrays["facts"][numbers].tolist(), strict=True)
        return [
            Name(self._texts[number], self._movie_ids[number], year or None, votes, bool(is_main))
            for number, (year, votes, is_main) in facts
        ]

    def _having_words(self, text: str, readings: Callable[[str], list[range]]) -> list[int]:
        matches = (self._words.holders(readings(word)) for word in set(_words_in(text)[:_MAX_QUERY_WORDS]))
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
        if not _slips(word):
            return []
        words = self._words
        starts = _near(word, sorted({known[: len(word)] for known in words.texts.within(words.starting(word[:2]))}))
        return [*map(words.exactly, _near_terms(word, words)), *map(words.starting, starts)]


def _words_in(text: str) -> list[str]:
    """Where a script has no spaces, each sign with the next counts as a word, so any stretch of a title is found."""
    if not text.isascii():
        text = _UNSPACED.sub(lambda run: "".join(f" {run[0][at : at + 2]} " for at in range(len(run[0]))), text)
    return text.split()


def _terms(title: str, normalised: str) -> set[str]:
    """Its words, also in their short forms and without hyphens."""
    words = _words_in(normalised) + (_words_in(normalise(title.replace("-", ""))) if "-" in title else [])
    return {*words, *(SHORT_FORMS.get(word, word) for word in words)}


def _slips(word: str) -> int:
    return 0 if len(word) < 4 else 1 if len(word) < 9 else 2


def _near(word: str, known: list[str]) -> list[str]:
    found = process.extract(word, known, scorer=OSA.distance, score_cutoff=_slips(word), limit=50)
    return [match for match, _, _ in found]


def _near_terms(word: str, terms: Terms) -> list[str]:
    slips = _slips(word)
    return _near(word, terms.of_lengths(len(word) - slips, len(word) + slips)) if slips else []
