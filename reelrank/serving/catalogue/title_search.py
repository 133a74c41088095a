"""Title search: the order of what a query may mean, and whether it names that very movie."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from reelrank.domain.titles import normalise, parse_title, without_article
from reelrank.serving.catalogue.columns import Array
from reelrank.serving.catalogue.movie_fields import MovieFields
from reelrank.serving.catalogue.series import sequel_in, series_fits
from reelrank.serving.catalogue.title_index import Fit, Name, TitleIndex

_SERIES_CANDIDATES = 60
_FINAL_NUMBER = re.compile(r"(.+)\b(\d{4})\W*")
_SAME_YEAR, _NEXT_YEAR, _UNKNOWN_YEAR, _OTHER_YEAR = 2, 1, 0, -1


class _Score(NamedTuple):
    fit: Fit
    year_fit: int
    is_exact: bool
    is_main_title: bool
    appeal: float


class TitleSearch(NamedTuple):
    """The movies that were edited have a small index of their own, so that the large one is built only once."""

    loaded: TitleIndex
    edited: TitleIndex
    fields: MovieFields

    def search(self, query: str, among: Array | None = None) -> dict[str, bool]:
        """Movie ids, best match first. Each says whether the query names that very movie."""
        title, year, _ = parse_title(query)
        matches = self._matches(title, year, among)
        # In "heat 1995" the number is a year; in "blade runner 2049" it is not. Both readings compete.
        if not year and (dated := _FINAL_NUMBER.fullmatch(title)):
            for score, name in self._matches(dated[1], int(dated[2]), among):
                if score.year_fit >= _NEXT_YEAR:
                    matches.append((score, name))
                elif normalise(dated[1]) in (name.text, without_article(name.text)):
                    matches.append((score._replace(fit=Fit.WORDS, is_exact=False), name))
        matches.sort(key=lambda match: match[0], reverse=True)
        exact = {name.movie_id for score, name in matches if score.is_exact}
        if exact and not year and _is_fragment(normalise(title), matches):
            exact.clear()
        return {name.movie_id: name.movie_id in exact for _, name in matches}

    def _matches(self, typed: str, year: int | None, among: Array | None) -> list[tuple[_Score, Name]]:
        text, matches = normalise(typed), []
        bare = without_article(text)
        for name, fit in self._fits(text, among).items():
            year_fit, is_whole = _year_fit(name.year, year), fit is Fit.WHOLE
            is_exact = is_whole and year_fit in (_SAME_YEAR, _UNKNOWN_YEAR) and self._is_named(name.movie_id, typed)
            appeal = -(name.year or 0) if fit is Fit.SERIES else _appeal(name, text, bare)  # a series goes by year
            rank = min(fit, Fit.WORDS) if year_fit == _OTHER_YEAR else fit  # "thor 2017" means a sequel
            matches.append((_Score(rank, year_fit, is_exact, name.is_main or not is_whole, appeal), name))
        return matches

    def _is_named(self, movie_id: str, typed: str) -> bool:
        movie = self.fields.get(movie_id)
        return movie is not None and movie.is_named(typed)

    def _fits(self, text: str, among: Array | None) -> dict[Name, Fit]:
        if not text:
            return {}
        fits = self._in_both(lambda index: index.among(among).fits(text))
        if sequel := sequel_in(text):
            # A filter does not renumber a series.
            names = self._in_both(lambda index: index.by_words(sequel.series, _SERIES_CANDIDATES))
            for name, fit in series_fits(sequel, names, self.fields.get).items():
                fits[name] = max(fit, fits.get(name, fit))
        return fits

    def _in_both(self, find: Callable[[TitleIndex], dict[Name, Fit]]) -> dict[Name, Fit]:
        found, edited = find(self.loaded), self.fields.edited
        if not edited:
            return found
        return {name: fit for name, fit in found.items() if name.movie_id not in edited} | find(self.edited)


def _year_fit(own: int | None, typed: int | None) -> int:
    return {0: _SAME_YEAR, 1: _NEXT_YEAR}.get(abs(own - typed), _OTHER_YEAR) if own and typed else _UNKNOWN_YEAR


def _is_fragment(text: str, matches: list[tuple[_Score, Name]]) -> bool:
    """Whether it is as likely a piece of a better-known title: "room" is The Room no more than it is Panic Room."""
    exact = [name for score, name in matches if score.is_exact]
    if any(name.text == text for name in exact):
        return False
    most = max(name.votes for name in exact)
    return any(
        name.is_main and name.votes > most and f" {text} " in f"{without_article(name.text)} " for _, name in matches
    )


def _appeal(name: Name, text: str, bare: str) -> float:
    """Popularity, raised by each way in which the title fits the query more closely."""
    fits = name.text == text, without_article(name.text).startswith(bare), f" {bare} " in f" {name.text} "
    return math.log1p(name.votes) + sum(fits)
