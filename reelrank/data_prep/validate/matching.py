"""Finding the catalogue's movies for rows that name them by a link, or by title and year."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import pyarrow as pa

from reelrank.data_prep.stored_catalogue import titled_movies
from reelrank.data_prep.validate.checks import Check
from reelrank.domain.errors import Reason
from reelrank.domain.movies import Movie, imdb_id_in, parse_tmdb_id
from reelrank.domain.titles import (
    MAX_TITLE_LENGTH,
    normalise,
    parse_title,
    short_titles,
    shortened,
    spellings_of,
    without_article,
)
from reelrank.warehouse.master.manifest import Load
from reelrank.warehouse.master.master_data import MasterData

UNMATCHED_REASONS = (Reason.UNMATCHED_TITLE, Reason.AMBIGUOUS_TITLE)

# IMDb writes a title's type in the user's language.
_NEITHER = re.compile(
    r"game|spiel(?!film)|\bjeu|juego|gioco|jogo|episod|folge|season|podcast|music ?video|^music$|album"
    r"|book|manga|manhwa|manhua|novel|comic|one ?shot"
)
_SERIES = re.compile(r"serie|show|^tv$|^o[nv]a$|anime(?! ?(?:movie|film))")
_NAMES = ("other_titles", "original_title", "titles", "type")
_YEAR = re.compile(r"(?<!\d)(?:18|19|20|21)\d\d(?!\d)")
_TELLING_WORDS = 3  # a shorter title is ten times as likely to have a namesake a year off


class _Match(NamedTuple):
    movie_ids: set[str]
    is_sure: bool = True  # and not merely of a year close by, or of a longer title


class Matcher:
    """Finds the movies that the rows of a person's export name."""

    def __init__(self, movies: Iterable[Movie]) -> None:
        self._movies = list(movies)
        self._by_link: defaultdict[str, list[Movie]] = defaultdict(list)  # an IMDb id is never a TMDB id
        for movie in self._movies:
            for link in filter(None, (movie.imdb_id, movie.tmdb_id)):
                self._by_link[link].append(movie)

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

    @cached_property
    def _by_short_title(self) -> dict[tuple[str, int | None], list[Movie]]:
        """By its spelling, and the year."""
        found = defaultdict(list)
        for movie in self._movies:
            for spelling in {one for title in short_titles(movie.title) for one in spellings_of(title)}:
                found[spelling, movie.year].append(movie)
        return dict(found)

    def _match(self, row: dict[str, Any]) -> _Match:
        imdb_id = imdb_id_in(_whole(row.get("imdb_id")))
        if imdb_id and imdb_id in self._by_link:
            return _Match({movie.movie_id for movie in self._by_link[imdb_id]})
        stated = _medium(row["type"][:100]) if row.get("type") else None
        matches = (self._match_in(medium, row, imdb_id) for medium in ("film", "series") if stated in (None, medium))
        return next((match for match in matches if match.movie_ids), _Match(set()))

    def _match_in(self, medium: str, row: dict[str, Any], imdb_id: str | None) -> _Match:
        # TMDB numbers its films and its series apart, and a bare number is a film's.
        tmdb_id = parse_tmdb_id(_whole(row.get("tmdb_id"))) if medium == "film" or row.get("type") else None

        def fits(movie: Movie) -> bool:
            """A namesake with another link is another film."""
            is_other = (imdb_id and movie.imdb_id) or (tmdb_id and movie.tmdb_id not in (None, tmdb_id))
            return _medium(movie.type) == medium and not is_other

        if linked := {movie.movie_id for movie in self._by_link.get(tmdb_id or "", ()) if fits(movie)}:
            return _Match(linked)
        texts = ((row.get(field) or "").strip() for field in ("title", "original_title"))
        titles = [parse_title(text) for text in texts if 0 < len(text) <= MAX_TITLE_LENGTH]
        year = year_in(row.get("year") or "") or next((title.year for title in titles if title.year), None)
        names = {_key(title.title) for title in titles}
        other_names = {_key(other) for title in titles for other in title.other_titles}
        tiers = [list(filter(fits, tier)) for tier in self._namesakes(names, other_names)]
        if not year:  # nobody saw a film over a year before it came out
            latest = (year_in(row.get("date") or "") or 9999) + 1
            tiers[-1] = [movie for movie in tiers[-1] if any(movie.is_named(title.title) for title in titles)]
            return _Match(_first_ids(tiers, lambda movie: (movie.year or 0) <= latest))
        if ids := _first_ids(tiers, lambda movie: movie.year == year):
            return _Match(ids)
        near = [[movie for movie in tier if abs((movie.year or 0) - year) == 1] for tier in tiers]
        if any(near):  # The Hunger Games of 2013 is rather a year off than Catching Fire
            return _Match(_first_ids(near, lambda movie: _agrees(movie, names | other_names)), is_sure=False)
        if tiers[0] and not any(movie.year for tier in tiers for movie in tier):
            return _Match({movie.movie_id for movie in tiers[0]}, is_sure=False)
        longer = [self._by_short_title.get((spelling, year), []) for name in names for spelling in spellings_of(name)]
        return _Match({movie.movie_id for movies in longer for movie in movies if fits(movie)}, is_sure=False)

    def _namesakes(self, names: set[str], other_names: set[str]) -> Iterator[list[Movie]]:
        """In tiers, from the very same title to another way of spelling it."""
        alike = self._spelled_like(names)
        yield [movie for movie in alike if _key(movie.title) in names]
        yield [movie for movie in alike if names.intersection(map(_key, movie.all_titles))]
        yield [movie for movie in self._spelled_like(other_names) if _key(movie.title) in other_names]
        # Where a number is the whole title, its spelling is all that tells "Nine" from "9".
        yield [] if any(shortened(without_article(name)).isdecimal() for name in names) else alike

    def _spelled_like(self, names: set[str]) -> list[Movie]:
        spellings = {spelling for name in names for spelling in spellings_of(name)}
        return [movie for spelling in spellings for movie in self._by_spelling.get(spelling, ())]


def stored_matcher(master: MasterData, loads: Sequence[Load]) -> Matcher:
    """Over the catalogue files of `loads`."""
    return Matcher(Movie(**stated) for stated in titled_movies(master.storage, loads, _NAMES).values())


def year_in(text: str) -> int | None:
    return int(match[0]) if (match := _YEAR.search(text)) else None


@lru_cache(1000)
def _medium(type: str) -> str:
    if _NEITHER.search(words := normalise(type)):
        return "other"
    return "series" if _SERIES.search(words) else "film"


def _first_ids(tiers: list[list[Movie]], fits: Callable[[Movie], bool]) -> set[str]:
    return next(filter(None, ({movie.movie_id for movie in tier if fits(movie)} for tier in tiers)), set())


def _agrees(movie: Movie, names: set[str]) -> bool:
    """Whether more than a common title says that it is the same film: a long title, or a second one."""
    is_telling = any(len(without_article(name).split()) >= _TELLING_WORDS for name in names)
    return is_telling or len(names.intersection(map(_key, movie.all_titles))) > 1


def _key(title: str) -> str:
    return normalise(title) or title


def _whole(cell: str | None) -> str:
    """A spreadsheet's 603.0 is 603."""
    return re.sub(r"(?<=\d)[.,]0+$", "", (cell or "").strip()[:MAX_TITLE_LENGTH])
