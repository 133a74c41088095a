"""Finding the catalogue's movies for rows that name them by a link, or by title and year."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from reelrank.data_prep.stored_catalogue import titled_movies
from reelrank.data_prep.validate.checks import Check
from reelrank.domain.errors import Reason
from reelrank.domain.movies import Movie, imdb_id_in
from reelrank.domain.titles import MAX_TITLE_LENGTH, normalise, parse_title, shortened, spellings_of
from reelrank.warehouse.master.manifest import Load
from reelrank.warehouse.master.master_data import MasterData

UNMATCHED_REASONS = (Reason.UNMATCHED_TITLE, Reason.AMBIGUOUS_TITLE)

# IMDb writes a title's type in the user's language.
_NO_FILM = re.compile(
    r"game|spiel(?!film)|\bjeu|juego|gioco|jogo|episod|folge|serie|season|show|podcast|music ?video|book|^tv$"
)
_NAMES = ("other_titles", "original_title", "titles")
_YEAR = re.compile(r"(?<!\d)(?:18|19|20|21)\d\d(?!\d)")


class _Match(NamedTuple):
    movie_ids: set[str]
    is_sure: bool = True  # and not merely of a year close by


class Matcher:
    """Finds the movies that the rows of a person's export name."""

    def __init__(self, movies: Iterable[Movie]) -> None:
        self._movies = list(movies)
        self._by_link: defaultdict[str, set[str]] = defaultdict(set)  # an IMDb id is never a TMDB id
        for movie in self._movies:
            for link in filter(None, (movie.imdb_id, movie.tmdb_id)):
                self._by_link[link].add(movie.movie_id)

    def identify(self, rows: pa.Table) -> tuple[pa.Table, list[Check]]:
        """Adds `movie_id` to rows with any of the links, `title`, `original_title`, `year` and `type`."""
        matches = [self._match(row) for row in rows.to_pylist()]
        # Where one row names a movie exactly, another that is a year off is about a different film.
        named = {movie_id for match in matches if match.is_sure for movie_id in match.movie_ids}
        found = [ids if is_sure or not ids <= named else set() for ids, is_sure in matches]
        ids = pa.array([next(iter(movies)) if len(movies) == 1 else "" for movies in found], pa.string())
        return rows.append_column("movie_id", ids), [
            Check(pa.array([not movies for movies in found]), Reason.UNMATCHED_TITLE, "it is not in the catalogue"),
            Check(
                pa.array([len(movies) > 1 for movies in found]),
                Reason.AMBIGUOUS_TITLE,
                "it matches several movies of the catalogue",
            ),
        ]

    def title_of(self, movie_id: str) -> str:
        movie = next(movie for movie in self._movies if movie.movie_id == movie_id)
        return f"{movie.title} ({movie.year})" if movie.year else movie.title

    @cached_property
    def _by_spelling(self) -> dict[str, list[Movie]]:
        found = defaultdict(list)
        for movie in self._movies:
            for spelling in {one for title in movie.all_titles for one in spellings_of(_key(title))}:
                found[spelling].append(movie)
        return dict(found)

    def _match(self, row: dict[str, Any]) -> _Match:
        imdb_id = imdb_id_in(_whole(row.get("imdb_id")))
        if imdb_id and imdb_id in self._by_link:
            return _Match(self._by_link[imdb_id])
        if _NO_FILM.search(normalise((row.get("type") or "")[:100])):
            return _Match(set())
        if (tmdb_id := _whole(row.get("tmdb_id"))).isdecimal() and tmdb_id in self._by_link:
            return _Match(self._by_link[tmdb_id])
        texts = ((row.get(field) or "").strip() for field in ("title", "original_title"))
        titles = [parse_title(text) for text in texts if 0 < len(text) <= MAX_TITLE_LENGTH]
        stated = _YEAR.search(row.get("year") or "")
        year = int(stated[0]) if stated else next((title.year for title in titles if title.year), None)
        names = {_key(title.title) for title in titles}
        other_names = {_key(other) for title in titles for other in title.other_titles}
        # A namesake with another IMDb id is another film.
        tiers = [[one for one in tier if not (imdb_id and one.imdb_id)] for tier in self._namesakes(names, other_names)]
        for off_by in 0, 1:
            for tier in tiers:
                if ids := {one.movie_id for one in tier if not year or abs(year - (one.year or 0)) == off_by}:
                    return _Match(ids, is_sure=not off_by)
        is_dated = any(movie.year for tier in tiers for movie in tier)
        return _Match(set() if is_dated else {movie.movie_id for movie in tiers[0]}, is_sure=False)

    def _namesakes(self, names: set[str], other_names: set[str]) -> Iterator[list[Movie]]:
        """In tiers, from the very same title to another way of spelling it."""
        alike = self._spelled_like(names)
        yield [movie for movie in alike if _key(movie.title) in names]
        yield [movie for movie in alike if names.intersection(map(_key, movie.all_titles))]
        yield [movie for movie in self._spelled_like(other_names) if _key(movie.title) in other_names]
        # Where a number is the whole title, its spelling is all that tells "Nine" from "9".
        yield [] if any(shortened(name).isdecimal() for name in names) else alike

    def _spelled_like(self, names: set[str]) -> list[Movie]:
        spellings = {spelling for name in names for spelling in spellings_of(name)}
        return [movie for spelling in spellings for movie in self._by_spelling.get(spelling, ())]


class CatalogueIndex(Matcher):
    """Over the catalogue files of `loads`."""

    def __init__(self, master: MasterData, loads: Sequence[Load]) -> None:
        super().__init__(Movie(**stated) for stated in titled_movies(master.storage, loads, _NAMES).values())


def _key(title: str) -> str:
    return normalise(title) or title


def _whole(cell: str | None) -> str:
    """A spreadsheet's 603.0 is 603."""
    return re.sub(r"(?<=\d)[.,]0+$", "", (cell or "").strip()[:MAX_TITLE_LENGTH])
