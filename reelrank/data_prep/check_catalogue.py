"""The rules for any format's rows about movies: titles, genres, links and overviews."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.cells import formulas_unescaped, trimmed
from reelrank.data_prep.checks import ID_RULE, Check, Checked, clean_ids, sift
from reelrank.domain.errors import Reason
from reelrank.domain.ids import MAX_ID_LENGTH, parse_imdb_id
from reelrank.domain.titles import MAX_TITLE_LENGTH, parse_title
from reelrank.warehouse.schemas import CATALOGUE

MAX_GENRES = 50  # of one movie
MAX_OVERVIEW_LENGTH = 10_000
MAX_RUNTIME = 100_000  # minutes

_NOT_KNOWN = {"", "-", "0", "na", "n/a", "#n/a", "nan", "none", "null", "\\n", "(no genres listed)"}
_NO_OVERVIEW = {"no overview", "no overview found", "no movie overview available"}  # TMDB's placeholders
_CONTROLS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f]")
_IMDB_ADDRESS = re.compile(r".*imdb\.com/title/(tt\d+).*")
_WHOLE_NUMBER = re.compile(r"([0-9]{1,10})(?:[.,]0+)?")
_IMDB_RULE = "the IMDb id must be like 114709 or tt0114709"
_CHECKED = pa.schema(
    [*(field for field in CATALOGUE if field.name not in ("load", "source")), ("full_title", "string")]
)


class CatalogueChecker:
    """Checks the batches of one file, and leaves out a row that says again what the last row on its movie said."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._latest: dict[str, int] = {}

    def __call__(self, rows: pa.Table) -> Checked:
        """From text in `movie_id` and any of `title`, `year`, `genres`, `imdb_id` and `tmdb_id`, to the catalogue.

        `full_title` is added: the title as it was written, with its year. Rows with no `movie_id` column give the
        `overview` and `runtime` of whichever movies have their `imdb_id`.
        """
        values, checks = self._by_movie_id(rows) if "movie_id" in rows.column_names else _by_imdb_id(rows)
        accepted, rejected, _ = sift(self._subject, rows, pa.table(values), checks)
        fresh = [row for row in map(_with_title_parsed, accepted.to_pylist()) if self._is_news(row)]
        return Checked(pa.Table.from_pylist(fresh, _CHECKED), rejected, len(accepted) - len(fresh))

    def _by_movie_id(self, rows: pa.Table) -> tuple[dict[str, pa.Array], list[Check]]:
        movies = clean_ids(rows["movie_id"].combine_chunks())
        titles, years, genres, imdb, tmdb = (
            _texts(rows, field) for field in ("title", "year", "genres", "imdb_id", "tmdb_id")
        )
        imdb_ids, tmdb_ids = _convert(imdb, _imdb_id), _convert(tmdb, _whole_number)
        is_titled = pc.not_equal(titles, "").fill_null(False)
        is_titled_or_linked = pc.or_(is_titled, pc.or_(imdb_ids.is_valid(), tmdb_ids.is_valid()))
        genre_lists = _convert(pc.if_else(is_titled, genres, None), _genres, pa.list_(pa.string()))
        checks = [
            Check(movies.is_null(), Reason.BAD_MOVIE_ID, f"the movie id {ID_RULE}"),
            Check(_is_unreadable(imdb, imdb_ids), Reason.MALFORMED, _IMDB_RULE),
            Check(_is_unreadable(tmdb, tmdb_ids), Reason.MALFORMED, "the TMDB id must be a whole number"),
            Check(
                pc.invert(is_titled_or_linked),
                Reason.MALFORMED,
                "the title is missing" if self._subject == "movies" else "the IMDb id is missing",
            ),
            Check(
                pc.greater(pc.utf8_length(titles), MAX_TITLE_LENGTH),
                Reason.MALFORMED,
                f"the title is over {MAX_TITLE_LENGTH} characters",
            ),
            Check(
                _convert(genre_lists, _are_too_many_or_long, pa.bool_()),
                Reason.MALFORMED,
                f"there may be {MAX_GENRES} genres, of up to {MAX_ID_LENGTH} characters each",
            ),
        ]
        values = {"movie_id": movies, "imdb_id": imdb_ids, "tmdb_id": tmdb_ids, "genres": genre_lists}
        return values | {"title": titles, "year": years}, checks

    def _is_news(self, row: dict[str, Any]) -> bool:
        said = hash(repr(row | {"position": None}))
        movie = row.get("movie_id") or row["imdb_id"]
        is_news = self._latest.get(movie) != said
        self._latest[movie] = said
        return is_news


def _by_imdb_id(rows: pa.Table) -> tuple[dict[str, pa.Array], list[Check]]:
    imdb, runtimes = _texts(rows, "imdb_id"), _texts(rows, "runtime")
    imdb_ids, minutes = _convert(imdb, _imdb_id), _convert(runtimes, _whole_number).cast(pa.int64())
    overviews = _convert(rows["overview"], _overview)
    checks = [
        Check(_is_unreadable(imdb, imdb_ids), Reason.MALFORMED, _IMDB_RULE),
        Check(imdb_ids.is_null(), Reason.MALFORMED, "the IMDb id is missing"),
        Check(
            pc.or_kleene(_is_unreadable(runtimes, minutes), pc.greater(minutes, MAX_RUNTIME)),
            Reason.MALFORMED,
            f"the runtime must be a whole number of minutes, up to {MAX_RUNTIME:,}",
        ),
        Check(
            pc.greater(pc.utf8_length(overviews), MAX_OVERVIEW_LENGTH),
            Reason.MALFORMED,
            f"the overview is over {MAX_OVERVIEW_LENGTH:,} characters",
        ),
    ]
    known_minutes = pc.if_else(pc.greater(minutes, 0), minutes, None)
    return {"imdb_id": imdb_ids, "overview": overviews, "runtime": known_minutes}, checks


def _overview(text: str) -> str | None:
    overview = "\n".join(map(_tidied, text.split("\n"))).strip()
    return None if overview.lower().removesuffix(".") in _NOT_KNOWN | _NO_OVERVIEW else overview


def _texts(rows: pa.Table, field: str) -> pa.Array:
    if field not in rows.column_names:
        return pa.nulls(len(rows), pa.string())
    return _convert(formulas_unescaped(trimmed(rows[field].combine_chunks())), _tidied)


def _convert(cells: pa.Array, convert: Callable[[Any], object], to: pa.DataType | None = None) -> pa.Array:
    return pa.array([None if cell is None else convert(cell) for cell in cells.to_pylist()], to or pa.string())


def _tidied(text: str) -> str:
    return " ".join(_CONTROLS.sub(" ", unicodedata.normalize("NFC", text)).split())


def _is_unreadable(cells: pa.Array, values: pa.Array) -> pa.Array:
    return pc.and_(_convert(cells, lambda text: text.lower() not in _NOT_KNOWN, pa.bool_()), values.is_null())


def _whole_number(text: str) -> str | None:
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(text)) else None


def _imdb_id(text: str) -> str | None:
    return parse_imdb_id(match[1] if (match := _IMDB_ADDRESS.match(text)) else _whole_number(text) or text)


def _genres(text: str) -> list[str]:
    """Sorted, because one-hot columns have no order to keep."""
    names = {name.strip() for name in re.split("[|,;]", text)}
    return sorted(name for name in names if name.lower() not in _NOT_KNOWN)


def _are_too_many_or_long(genres: list[str]) -> bool:
    return len(genres) > MAX_GENRES or any(len(genre) > MAX_ID_LENGTH for genre in genres)


def _with_title_parsed(row: dict[str, Any]) -> dict[str, Any]:
    if not (full_title := row.get("title")):
        return row | {"title": None, "year": None}
    title = parse_title(full_title)
    if title.year is None and (year := _whole_number(row["year"] or "")):
        dated = parse_title(f"{full_title} ({year})")
        if dated.year:
            title, full_title = dated, f"{full_title} ({year})"
    return row | title._asdict() | {"full_title": full_title}
