"""The rules for any format's rows about movies: titles, genres, links and details."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.options import DateOrder
from reelrank.data_prep.parse.attribute_cells import attribute_in, has_value
from reelrank.data_prep.parse.cells import cleaned
from reelrank.data_prep.parse.movie_details import PARSERS, STATED, is_blank, names_in, other_title, release_dates
from reelrank.data_prep.validate.checks import Check, Checked, check_ids, is_news, sift
from reelrank.domain.attributes import Kind
from reelrank.domain.errors import Reason
from reelrank.domain.ids import MAX_ID_LENGTH
from reelrank.domain.movies import MAX_NAMES, MAX_OVERVIEW_LENGTH, MAX_RUNTIME, imdb_id_in, tidied
from reelrank.domain.titles import MAX_TITLE_LENGTH, parse_title
from reelrank.warehouse.master.schemas import CATALOGUE

_MAY_HOLD_NOTHING = ("overview", "directors", "cast", "tags")  # so that a cell which gives nothing is no fault
_WHOLE_NUMBER = re.compile(r"([0-9]{1,10})(?:[.,]0+)?")
_IMDB_RULE = "the IMDb id must be like 114709 or tt0114709"
_CHECKED = pa.schema(
    [*(field for field in CATALOGUE if field.name not in ("load", "source")), ("full_title", "string")]
)


class CatalogueChecker:
    """Checks the batches of one file, and leaves out a row that says again what the last row on its movie said."""

    def __init__(self, subject: str, date_order: Callable[[], DateOrder], kinds: Mapping[str, Kind] = {}) -> None:
        """`kinds` has that of each column of attributes."""
        self.unread: dict[str, tuple[int, str]] = {}  # by field: how many cells were left out, and the first
        self._subject, self._date_order, self._kinds = subject, date_order, kinds
        self._latest: dict[str, int] = {}

    def __call__(self, rows: pa.Table) -> Checked:
        """From text in `movie_id` and any of `title`, `year`, `genres`, the links, `STATED` and the keyed fields.

        `full_title` is added: the title as it was written, with its year. Rows with no `movie_id` column give details
        of whichever movies have their `imdb_id`, or else their `tmdb_id`.
        """
        details = {field: self._detail(rows, field) for field in STATED if field in rows.column_names}
        details |= {"titles": self._titles(rows), "attributes": self._attributes(rows)}
        values, checks = self._by_movie_id(rows) if "movie_id" in rows.column_names else _by_link(rows, details)
        accepted, rejected, _ = sift(self._subject, rows, pa.table(values | details), checks)
        fresh = [row for row in map(_with_title_parsed, accepted.to_pylist()) if self._is_news(row)]
        return Checked(pa.Table.from_pylist(fresh, _CHECKED), rejected, len(accepted) - len(fresh))

    def _detail(self, rows: pa.Table, field: str) -> pa.Array:
        """One that cannot be read does not cost the movie its row."""
        cells = cleaned(rows[field])
        if field == "release_date":
            values = release_dates(cells, self._date_order)
        else:
            values = _convert(cells, PARSERS[field], CATALOGUE.field(field).type)
        if field not in _MAY_HOLD_NOTHING:
            self._note_unread(field, cells.filter(_is_unreadable(cells, values)).to_pylist())
        return values

    def _titles(self, rows: pa.Table) -> pa.Array:
        """From a column for each language, or from `translated_title` and its `language`."""
        titles: list[dict[str, str]] = [{} for _ in range(len(rows))]
        for field in rows.column_names:
            if field.startswith("titles.") or field == "translated_title":
                language = field.partition(".")[2]
                languages = [language] * len(rows) if language else rows["language"].to_pylist()
                cells = cleaned(rows[field])
                values = _convert(cells, other_title)
                self._note_unread(field, cells.filter(_is_unreadable(cells, values)).to_pylist())
                for own, key, value in zip(titles, languages, values.to_pylist(), strict=True):
                    own |= {key: value} if key and value else {}
        return pa.array([own or None for own in titles], CATALOGUE.field("titles").type)

    def _attributes(self, rows: pa.Table) -> pa.Array:
        attributes: list[dict[str, object]] = [{} for _ in range(len(rows))]
        for field, kind in self._kinds.items():
            name, cells = field.partition(".")[2], cleaned(rows[field]).fill_null("").to_pylist()
            values = {cell: attribute_in(cell, kind) for cell in set(cells)}
            self._note_unread(field, [cell for cell in cells if values[cell] is None and has_value(cell, kind)])
            for own, cell in zip(attributes, cells, strict=True):
                own |= {} if values[cell] is None else {name: values[cell]}
        return pa.array([msgspec.json.encode(own, order="sorted") if own else None for own in attributes], pa.string())

    def _note_unread(self, field: str, cells: list[str]) -> None:
        if cells:
            count, first = self.unread.get(field, (0, cells[0]))
            self.unread[field] = count + len(cells), first

    def _by_movie_id(self, rows: pa.Table) -> tuple[dict[str, pa.Array], list[Check]]:
        ids, checks = check_ids(rows, "movie_id")
        titles, years, genres, imdb, tmdb = (
            _texts(rows, field) for field in ("title", "year", "genres", "imdb_id", "tmdb_id")
        )
        imdb_ids, tmdb_ids = _convert(imdb, _imdb_id), _convert(tmdb, _whole_number)
        is_titled = pc.not_equal(titles, "").fill_null(False)
        is_titled_or_linked = pc.or_(is_titled, pc.or_(imdb_ids.is_valid(), tmdb_ids.is_valid()))
        genre_lists = _convert(pc.if_else(is_titled, genres, None), _genres, pa.list_(pa.string()))
        checks += [
            Check(_is_unreadable(imdb, imdb_ids), Reason.MALFORMED, _IMDB_RULE),
            Check(_is_unreadable(tmdb, tmdb_ids), Reason.MALFORMED, "the TMDB id must be a whole number"),
            Check(
                pc.and_(pc.invert(is_titled_or_linked), self._subject == "links" or "title" in rows.column_names),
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
                f"there may be {MAX_NAMES} genres, of up to {MAX_ID_LENGTH} characters each",
            ),
        ]
        links = {"imdb_id": imdb_ids, "tmdb_id": tmdb_ids}
        return ids | links | {"title": titles, "year": years, "genres": genre_lists}, checks

    def _is_news(self, row: dict[str, Any]) -> bool:
        return is_news(self._latest, row.get("movie_id") or row["imdb_id"] or row["tmdb_id"], row)


def _by_link(rows: pa.Table, details: dict[str, pa.Array]) -> tuple[dict[str, pa.Array], list[Check]]:
    imdb, tmdb = _texts(rows, "imdb_id"), _texts(rows, "tmdb_id")
    links = {"imdb_id": _convert(imdb, _imdb_id), "tmdb_id": _convert(tmdb, _whole_number)}
    if "imdb_id" not in rows.column_names:
        return links, [Check(links["tmdb_id"].is_null(), Reason.MALFORMED, "the TMDB id must be a whole number")]
    checks = [
        Check(_is_unreadable(imdb, links["imdb_id"]), Reason.MALFORMED, _IMDB_RULE),
        Check(links["imdb_id"].is_null(), Reason.MALFORMED, "the IMDb id is missing"),
    ]
    if "runtime" in details:  # such a row is there for its details, and its cells may have shifted
        rule = f"the runtime must be a whole number of minutes, up to {MAX_RUNTIME:,}"
        checks.append(Check(_is_unreadable(_texts(rows, "runtime"), details["runtime"]), Reason.MALFORMED, rule))
    if "overview" in details:
        is_long = pc.greater(pc.utf8_length(rows["overview"].combine_chunks()), MAX_OVERVIEW_LENGTH)
        checks.append(Check(is_long, Reason.MALFORMED, f"the overview is over {MAX_OVERVIEW_LENGTH:,} characters"))
    return links, checks


def _texts(rows: pa.Table, field: str) -> pa.Array:
    if field not in rows.column_names:
        return pa.nulls(len(rows), pa.string())
    return _convert(cleaned(rows[field]), tidied)


def _convert(cells: pa.Array, convert: Callable[[Any], object], to: pa.DataType | None = None) -> pa.Array:
    return pa.array([None if cell is None else convert(cell) for cell in cells.to_pylist()], to or pa.string())


def _is_unreadable(cells: pa.Array, values: pa.Array) -> pa.Array:
    return pc.and_(_convert(cells, lambda text: not is_blank(text), pa.bool_()), values.is_null())


def _whole_number(text: str) -> str | None:
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(text)) else None


def _imdb_id(text: str) -> str | None:
    return imdb_id_in(_whole_number(text) or text)


def _genres(text: str) -> list[str]:
    """Sorted, because one-hot columns have no order to keep."""
    return sorted({tidied(name) for name in names_in(text, "|,;") if not is_blank(name)} - {""})


def _are_too_many_or_long(genres: list[str]) -> bool:
    return len(genres) > MAX_NAMES or any(len(genre) > MAX_ID_LENGTH for genre in genres)


def _with_title_parsed(row: dict[str, Any]) -> dict[str, Any]:
    if not (full_title := row.get("title")):
        return row | {"title": None, "year": None}
    title = parse_title(full_title)
    if title.year is None and (year := _whole_number(row["year"] or "") or (row.get("release_date") or "")[:4]):
        dated = parse_title(f"{full_title} ({year})")
        if dated.year:
            title, full_title = dated, f"{full_title} ({year})"
    return row | title._asdict() | {"full_title": full_title}
