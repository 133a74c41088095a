"""Letterboxd's export: ratings, diary, watched and watchlist."""

from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import IMDB_ID, TMDB_ID, WATCH_WORD, WATCHLIST_WORD
from reelrank.data_prep.formats.personal import TIMES, Personal
from reelrank.data_prep.parse.cells import folded, is_unrated
from reelrank.data_prep.parse.headers import Layout, Synonyms
from reelrank.data_prep.parse.rows import cells_of, with_columns
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError

# The two have the same columns, so only their names tell them apart.
_WITHOUT_RATINGS = {"watchlist": WATCHLIST_WORD, "watched": WATCH_WORD}
_UNUSED_FOLDERS = ("deleted", "orphaned", "likes", "lists")


class Letterboxd(Personal):
    name = "letterboxd"
    example = "Date,Name,Year,Letterboxd URI,Rating"
    required: ClassVar[Synonyms] = {"title": ("name", "title"), "year": ("year",), "uri": ("letterboxduri",)}
    optional: ClassVar[Synonyms] = {"rating": ("rating",), "imdb_id": IMDB_ID, "tmdb_id": TMDB_ID, **TIMES}
    known_columns = ("rewatch", "tags", "review")

    def __init__(self, current_ratings: TextFile | None = None) -> None:
        """A diary has the ratings of the day, so it leaves a film to the `current_ratings` if they have it."""
        self._current_ratings = current_ratings

    def holds_current_ratings(self, file: TextFile) -> bool:
        layout = self.layout(file)
        return layout is not None and "rating" in layout.columns and not _is_diary(layout)

    def why_unwanted(self, file: TextFile) -> str | None:
        layout, path = self.layout(file), file.source.inner_path
        if not layout or not path:
            return None
        if "review" in layout.keys and "diary" not in file.source.file_name:
            return "it repeats the diary"
        is_unused = path.parent.name.lower() in _UNUSED_FOLDERS or not ("rating" in layout.columns or _word_for(file))
        return "a part of Letterboxd's export that is not used" if is_unused else None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        if (layout := self.layout(file)) is None:
            return
        if "rating" not in layout.columns and not _word_for(file):
            raise ReelrankError(
                f"{file.name} is a list from Letterboxd, and does not say which. Name it watched.csv or watchlist.csv."
            )
        rated = self._rated_films() if _is_diary(layout) else None
        for rows in super().read(file):
            if "rating" not in layout.columns:
                rows = with_columns(rows, rating=_word_for(file) or "")
            elif rated is not None:
                is_watch = pc.or_(is_unrated(cells_of(rows, "rating")), pc.is_in(_films(rows), rated))
                rows = with_columns(rows, rating=pc.if_else(is_watch, WATCH_WORD, rows["rating"]))
            yield with_columns(rows, type="movie")

    def _rated_films(self) -> pa.Array:
        batches = super().read(self._current_ratings) if self._current_ratings else ()
        films = [_films(rows.filter(pc.invert(is_unrated(cells_of(rows, "rating"))))) for rows in batches]
        return pa.chunked_array(films, pa.string()).combine_chunks()


def _is_diary(layout: Layout) -> bool:
    return not layout.keys.isdisjoint({"rewatch", "watcheddate"})


def _word_for(file: TextFile) -> str | None:
    return next((word for name, word in _WITHOUT_RATINGS.items() if name in file.source.file_name), None)


def _films(rows: pa.Table) -> pa.Array:
    """By title and year, as a diary's address is that of the entry."""
    return pc.binary_join_element_wise(*(folded(rows[field].combine_chunks()) for field in ("title", "year")), "\n")
