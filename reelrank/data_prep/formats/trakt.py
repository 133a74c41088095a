"""Trakt's ratings, history and watchlist: the JSON of its export and its API, or the same as CSV."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import WATCH_WORD, WATCHLIST_WORD
from reelrank.data_prep.formats.personal import FILM, TIMES, Personal, is_of_many
from reelrank.data_prep.parse.cells import folded, is_unrated
from reelrank.data_prep.parse.headers import Layout, Synonyms
from reelrank.data_prep.parse.rows import cells_of, with_columns
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError
from reelrank.domain.scale import Scale

_WATCHED = ("watchedat", "lastwatchedat")
_LISTED = ("listedat", "collectedat", "lastcollectedat", "hiddenat", "pausedat")
_OF_A_SHOW = {"title": "showtitle", "year": "showyear", "imdb_id": "showidsimdb", "tmdb_id": "showidstmdb"}


class Trakt(Personal):
    name = "trakt"
    example = "rated_at,type,title,year,trakt_id,imdb_id,tmdb_id,rating"
    scale = Scale(1, 10, 1)
    required: ClassVar[Synonyms] = {"trakt_id": ("traktid", "movieidstrakt", "idstrakt", "showidstrakt", "trakt")}
    optional: ClassVar[Synonyms] = {
        "rating": ("yourrating", "myrating", "userrating", "rating"),
        **FILM,
        **TIMES,
        "date": ("ratedat", *_WATCHED, "listedat", *TIMES["date"]),
        "fallback_date": (*_WATCHED, *TIMES["fallback_date"]),
        **{name: (name,) for name in _OF_A_SHOW.values()},
        "episode_imdb_id": ("episodeimdbid", "episodeidsimdb"),
    }
    known_columns = ("traktrating", "movierating", "showrating", "seasonrating", "episoderating", "episodetitle")

    def _named_layout(self, file: TextFile) -> Layout | None:
        layout = super()._named_layout(file)
        if layout is None or is_of_many(file, layout):
            return None
        is_of_ratings = "ratedat" in layout.keys and "rating" in layout.columns  # a catalogue may have ids and ratings
        return (
            replace(layout, shortest_row=1) if is_of_ratings or layout.keys.intersection(_WATCHED + _LISTED) else None
        )

    def why_unwanted(self, file: TextFile) -> str | None:
        return None if self._word_for(file) is not None else "a part of Trakt's export that is not used"

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        if (word := self._word_for(file)) is None:
            raise ReelrankError(f"{file.name} is a list from Trakt. If it is the watchlist, have that in its name.")
        for rows in map(_with_own_ids, super().read(file)):
            ratings = cells_of(rows, "rating")
            yield with_columns(rows, rating=pc.if_else(is_unrated(ratings), word, ratings))

    def _word_for(self, file: TextFile) -> str | None:
        """What a row with no rating stands for. None in a collection, or in a list of the user's own."""
        layout = self.layout(file)
        keys = layout.keys if layout else set()
        if keys.intersection(_WATCHED):
            return WATCH_WORD
        if "listedat" in keys and "watchlist" in file.source.file_name:
            return WATCHLIST_WORD
        return "" if "ratedat" in keys else None


def _with_own_ids(rows: pa.Table) -> pa.Table:
    """The row of an episode or a season has the ids of its show too, which it does not rate."""
    cells = {name: rows[name].combine_chunks() for name in rows.column_names}
    blank = pa.repeat("", len(rows))
    is_of_show = pc.not_equal(cells.get("showtitle", blank), "")
    for field, of_show in _OF_A_SHOW.items():
        cells[field] = pc.if_else(is_of_show, cells.pop(of_show, blank), cells.get(field, blank))
    cells.setdefault("type", pc.if_else(is_of_show, "show", "movie"))
    is_part = pc.is_in(folded(cells["type"]), pa.array(["episode", "season"]))
    cells["imdb_id"] = pc.if_else(is_part, cells.pop("episode_imdb_id", blank), cells["imdb_id"])
    return pa.table(cells)
