"""Holding a file's titles against the catalogue: finding their movies, and noticing ids that mean other movies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from reelrank.data_prep.checks import Check
from reelrank.data_prep.stored_catalogue import Stated, latest_movies
from reelrank.domain.errors import Reason
from reelrank.domain.ids import parse_imdb_id
from reelrank.domain.titles import MAX_TITLE_LENGTH, normalise, parse_title
from reelrank.warehouse.manifest import Load
from reelrank.warehouse.master import MasterData

UNMATCHED_REASONS = (Reason.UNMATCHED_TITLE, Reason.AMBIGUOUS_TITLE)

_FEWEST_REPLACED = 3  # movies with both a new title and a new year


class _Movie(NamedTuple):
    id: str
    imdb_id: str | None
    year: int | None


class CatalogueIndex:
    def __init__(self, master: MasterData, loads: Sequence[Load]) -> None:
        self._by_imdb_id: defaultdict[str, list[_Movie]] = defaultdict(list)
        self._by_title: defaultdict[str, list[_Movie]] = defaultdict(list)
        self._by_other_title: defaultdict[str, list[_Movie]] = defaultdict(list)
        for row in _titled(master, loads).values():
            movie = _Movie(row["movie_id"], row.get("imdb_id"), row.get("year"))
            if movie.imdb_id:
                self._by_imdb_id[movie.imdb_id].append(movie)
            self._by_title[_key(row["title"])].append(movie)
            for title in row.get("other_titles", ()):
                self._by_other_title[_key(title)].append(movie)

    def identify(self, rows: pa.Table) -> tuple[pa.Table, list[Check]]:
        """Adds `movie_id` to rows with any of `imdb_id`, `title`, `original_title` and `year`."""
        found = [self._candidates(row) for row in rows.to_pylist()]
        ids = pa.array([next(iter(movies)) if len(movies) == 1 else "" for movies in found], pa.string())
        return rows.append_column("movie_id", ids), [
            Check(pa.array([not movies for movies in found]), Reason.UNMATCHED_TITLE, "it is not in the catalogue"),
            Check(
                pa.array([len(movies) > 1 for movies in found]),
                Reason.AMBIGUOUS_TITLE,
                "it matches several movies of the catalogue",
            ),
        ]

    def _candidates(self, row: dict[str, Any]) -> set[str]:
        imdb_id = parse_imdb_id(row.get("imdb_id") or "")
        if imdb_id and imdb_id in self._by_imdb_id:
            return {movie.id for movie in self._by_imdb_id[imdb_id]}
        texts = ((row.get(field) or "").strip() for field in ("title", "original_title"))
        titles = [parse_title(text) for text in texts if 0 < len(text) <= MAX_TITLE_LENGTH]
        year = _year(row.get("year") or "") or next((title.year for title in titles if title.year), None)
        names = [_key(title.title) for title in titles]
        other_names = [_key(other) for title in titles for other in title.other_titles]
        for index, keys in (self._by_title, names), (self._by_other_title, names), (self._by_title, other_names):
            # A namesake with another IMDb id is another film.
            namesakes = [movie for key in keys for movie in index.get(key, ()) if not (imdb_id and movie.imdb_id)]
            if ids := {movie.id for movie in namesakes if year in (None, movie.year)}:
                return ids
        return set()


def _titled(master: MasterData, loads: Sequence[Load]) -> dict[str, Stated]:
    movies = latest_movies(master.storage, loads, ["title", "other_titles", "year"])
    return {movie_id: movie for movie_id, movie in movies.items() if "title" in movie}


def _key(title: str) -> str:
    return normalise(title) or title


def _year(text: str) -> int | None:
    digits = text.strip().removesuffix(".0")
    return int(digits) if len(digits) == 4 and digits.isdecimal() else None


class Retitling(NamedTuple):
    movies: int
    is_suspect: bool
    description: str


def find_retitling(master: MasterData, earlier: Sequence[Load], load: Load) -> Retitling | None:
    """It is suspect if most movies get a new title, or if most that it names get both a new title and a new year."""
    before = _titled(master, earlier) if "movies" in load.tallies else {}
    if not before:
        return None
    pairs = [(before[movie_id], new) for movie_id, new in _titled(master, [load]).items() if movie_id in before]
    changed = [(old, new) for old, new in pairs if normalise(old["title"]) != normalise(new["title"])]
    if not changed:
        return None
    replaced = sum(old.get("year") != new.get("year") for old, new in changed)
    is_suspect = 2 * len(changed) > len(before) or (2 * replaced > len(pairs) and replaced >= _FEWEST_REPLACED)
    old, new = changed[0]
    return Retitling(
        len(changed),
        is_suspect,
        f"This would retitle {len(changed):,} of the home's {len(before):,} movies: "
        f"{old['movie_id']} is {old['title']!r}, and would become {new['title']!r}.",
    )
