"""Reading a recognised file through the validator for its subject."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.detect.data_files import DataFile
from reelrank.data_prep.formats.base import Format
from reelrank.data_prep.options import DateOrder, ReadOptions
from reelrank.data_prep.parse.cells import is_null, is_unrated
from reelrank.data_prep.parse.dates import find_date_order
from reelrank.data_prep.parse.rows import cells_of, with_columns
from reelrank.data_prep.stored_catalogue import Stated
from reelrank.data_prep.validate.check_attributes import attribute_kinds
from reelrank.data_prep.validate.check_catalogue import CatalogueChecker
from reelrank.data_prep.validate.check_ratings import check_ratings, count_ratings, time_field
from reelrank.data_prep.validate.check_users import check_tags, check_users
from reelrank.data_prep.validate.checks import Check, Checked
from reelrank.data_prep.validate.matching import UNMATCHED_REASONS, Matcher, year_in
from reelrank.data_prep.validate.rated_titles import RatedTitles
from reelrank.data_prep.validate.scales import ScaleRule
from reelrank.domain.errors import Reason, ReelrankError
from reelrank.domain.scale import Scale
from reelrank.domain.times import format_timestamp, now_ms
from reelrank.domain.wording import counted
from reelrank.system.threads import read_ahead

logger = logging.getLogger(__name__)

SHOWN_ROWS = 5  # of each file
SHOWN_REJECTS = 10  # of each file
MAX_LISTED_UNMATCHED = 10_000  # of each file

_NAMING_FIELDS = ("title", "year", "imdb_id", "tmdb_id")


class RowReader:
    """`skipped_lines`, `unmatched`, `titles` and `first_rows` are known once `batches` has run to its end."""

    refuses_mostly_bad = True

    def __init__(
        self,
        name: str,
        format: Format,
        read: Callable[[], Iterator[pa.Table]],
        options: ReadOptions,
        home_scale: Scale | None,
        received_ms: int,
        catalogue: Matcher | None = None,
    ) -> None:
        if format.is_personal and not catalogue:
            raise ReelrankError(f"{name} names films by title, which takes a home's catalogue. Ingest it with --user.")
        self.name = name
        self.subject = format.subject
        self.skipped_lines = 0
        self.unmatched: list[dict[str, Any]] = []
        self.titles = RatedTitles()
        self.first_rows: list[dict[str, Any]] = []  # of those accepted
        self._format = format
        self._read = read
        self._unrated = 0
        self._options = options
        self._home_scale = home_scale
        self._received_ms = received_ms
        self._catalogue = catalogue if format.is_personal else None
        self._date_order = cache(lambda: options.date_order or self._find_date_order())

    @property
    def scale(self) -> Scale:
        """That of the ratings in `batches`."""
        return self._scales.target

    def batches(self, *, quiet: bool = False, held: Iterable[Stated] = ()) -> Iterator[Checked]:
        """Ends by logging the first few rejected rows, or by raising if the file is mostly bad or on another scale.

        `held` are the movies of earlier files, with their attributes.
        """
        kinds = attribute_kinds(self._read(), self._options.columns.kinds, held) if self.subject == "movies" else {}
        of_movies = CatalogueChecker(self.subject, self._date_order, kinds)
        of_tags = partial(check_tags, received_ms=self._received_ms, date_order=self._date_order)
        checks: dict[str, Callable[[pa.Table], Checked]] = {
            "ratings": self._check_ratings,
            "tags": of_tags,
            "users": partial(check_users, latest={}),
        }
        check = checks.get(self.subject, of_movies)
        self.skipped_lines, self.unmatched, self.first_rows, self._unrated = 0, [], [], 0
        read, is_undated = 0, False
        faults = _Faults()
        ratings: Counter[float] = Counter()
        for rows in read_ahead(self._read()):
            read += len(rows)
            if not len(rows := self._without_skipped(rows)):
                continue
            checked = check(rows)
            if self.subject == "ratings":
                is_undated = is_undated or not time_field(rows)
                ratings.update(count_ratings(rows))
                if "title" in rows.column_names and not self._catalogue:
                    self.titles.add(rows)
            self.first_rows += checked.accepted[: SHOWN_ROWS - len(self.first_rows)].to_pylist()
            faults.add(self._without_unmatched(checked.rejected))
            yield checked
        if self.refuses_mostly_bad and 2 * faults.count > read:
            raise self._refusal(read, faults.count, faults.typical())
        if ratings:
            self._scales.judge(ratings)
        if not quiet:
            self._report(faults, is_undated)
            if kinds:
                logger.info("Read %s", ", ".join(f"{field} as {kind}" for field, kind in kinds.items()))
            for field, (count, first) in of_movies.unread.items():
                logger.warning(
                    "Left out the %s of %s of %s, such as %r", field, counted(count, "row"), self.name, first[:80]
                )

    @cached_property
    def _scales(self) -> ScaleRule:
        return ScaleRule(self.name, self._format, self._options, self._home_scale)

    def _check_ratings(self, rows: pa.Table) -> Checked:
        matching: list[Check] = []
        if self._catalogue:
            rows, matching = self._catalogue.identify(rows)
            matching.insert(0, Check(is_unrated(cells_of(rows, "rating")), Reason.NO_RATING, "it has no rating"))
            rows = self._with_gaps_dated(with_columns(rows, user_id=self._options.user))
        return check_ratings(
            rows,
            self._scales.source,
            self._received_ms,
            self._date_order,
            stored_on=self._scales.target,
            kinds=self._options.kinds,
            first_checks=matching,
        )

    def _with_gaps_dated(self, rows: pa.Table) -> pa.Table:
        """People note the day for some films only."""
        if self._options.as_of_ms is None or not (field := time_field(rows)):
            return rows
        times = pc.if_else(is_null(rows[field]), format_timestamp(self._options.as_of_ms), rows[field])
        return with_columns(rows, **{field: times})

    def _without_skipped(self, rows: pa.Table) -> pa.Table:
        if "is_skipped" not in rows.column_names:
            return rows
        self.skipped_lines += pc.sum(rows["is_skipped"], min_count=0).as_py()
        return rows.filter(pc.invert(rows["is_skipped"])).drop_columns("is_skipped")

    def _without_unmatched(self, rejected: pa.Table) -> pa.Table:
        """They are listed apart. Like the films that have no rating, they are no fault of the file."""
        if not self._catalogue:
            return rejected
        is_unmatched = pc.is_in(rejected["reason"], pa.array([reason.value for reason in UNMATCHED_REASONS]))
        for row in rejected.filter(is_unmatched)[: MAX_LISTED_UNMATCHED - len(self.unmatched)].to_pylist():
            cells = json.loads(row["cells"])
            film = {field: cells.get(field) or None for field in _NAMING_FIELDS}
            self.unmatched.append({"file": self.name, "line": row["position"], **film, "reason": row["reason"]})
        has_no_rating = pc.equal(rejected["reason"], Reason.NO_RATING.value)
        self._unrated += pc.sum(has_no_rating, min_count=0).as_py()
        return rejected.filter(pc.invert(pc.or_(is_unmatched, has_no_rating)))

    def _find_date_order(self) -> DateOrder:
        return find_date_order(
            self.name, (rows[time_field(rows) or "release_date"].combine_chunks() for rows in self._read())
        )

    def _report(self, faults: "_Faults", is_undated: bool) -> None:
        if is_undated and self._options.as_of_ms is None:
            logger.warning("%s has no timestamp or date column, so its ratings count as made now", self.name)
        for row in faults.first:
            logger.warning("Rejected %s, %s [%s]", self.name, _described(row), row["reason"])
        if faults.count > len(faults.first):
            logger.warning("Rejected %s of %s", counted(faults.count - len(faults.first), "more row"), self.name)
        if self._unrated:
            logger.info("%s has no rating for %s", self.name, counted(self._unrated, "film"))
        for film in self.unmatched:
            logger.warning(
                "Not matched: %r, line %d of %s [%s]", film_name(film), film["line"], self.name, film["reason"]
            )

    def _refusal(self, read: int, rejected: int, typical: dict[str, Any]) -> ReelrankError:
        remedy = self._scales.remedy() if typical["reason"] == Reason.OFF_SCALE else "Mend the file and try again."
        if typical["reason"] == Reason.BAD_TIME and self._catalogue:
            remedy += " Rows with no date take the one that you give with --as-of."
        return ReelrankError(
            f"{self.name} is refused: {rejected:,} of its {read:,} rows are bad, like {_described(typical)}. {remedy}"
        )


class FileReader(RowReader):
    def __init__(
        self,
        file: DataFile,
        options: ReadOptions,
        home_scale: Scale | None,
        received_ms: int,
        catalogue: Matcher | None = None,
    ) -> None:
        if file.format.is_personal and catalogue and not options.user:
            raise _whose(file)
        read = partial(file.format.read, file.text)
        options = replace(options, scale=options.scale or file.format.scale_shown(file.text))
        if file.format.subject == "movies" and (use := file.format.column_use(file.text)):
            options = replace(options, columns=options.columns.with_kinds_in(use.names))
        super().__init__(file.text.name, file.format, read, options, home_scale, received_ms, catalogue)


def _whose(file: DataFile) -> ReelrankError:
    message = f"{file.text.name} is one person's export, and does not say whose. Name them with --user ID."
    if (use := file.format.column_use(file.text)) and "rating" in use.fields and file.format.has_any_scale:
        message += (
            " If a column names the users, give --column user_id=HEADER. If the file is a catalogue, give "
            f"--column {'ignore=' + use.names[use.fields['rating']]!r}."
        )
    return ReelrankError(message)


def readers_on_one_scale(
    files: Iterable[DataFile], options: ReadOptions, scale: Scale | None, catalogue: Matcher | None = None
) -> tuple[list[FileReader], Scale | None]:
    """Without a `scale`, the first file of ratings sets it."""
    readers = []
    for file in files:
        readers.append(reader := FileReader(file, options, scale, now_ms(), catalogue))
        if reader.subject == "ratings":
            scale = reader.scale
    return readers, scale


class _Faults:
    """Enough of a file's rejected rows to describe them."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[dict[str, Any]] = []
        self._reasons: Counter[str] = Counter()
        self._examples: dict[str, dict[str, Any]] = {}

    def add(self, rejected: pa.Table) -> None:
        self.count += len(rejected)
        self.first += rejected[: SHOWN_REJECTS - len(self.first)].to_pylist()
        for reason in rejected["reason"].value_counts().to_pylist():
            self._reasons[reason["values"]] += reason["counts"]
            first = rejected["reason"].index(reason["values"]).as_py()
            self._examples.setdefault(reason["values"], rejected.slice(first, 1).to_pylist()[0])

    def typical(self) -> dict[str, Any]:
        return self._examples[self._reasons.most_common(1)[0][0]]


def film_name(unmatched: dict[str, Any]) -> str:
    title, year, imdb_id, tmdb_id = map(unmatched.get, _NAMING_FIELDS)
    year = year and (year_in(year) or year)
    return " ".join(filter(None, [title or imdb_id or (tmdb_id and f"TMDB {tmdb_id}"), year and f"({year})"]))


def _described(row: dict[str, Any]) -> str:
    return f"line {row['position']} ({row['raw'][:80]!r}): {row['detail']}"
