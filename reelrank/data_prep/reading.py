"""Reading a recognised file through the validator for its subject."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import pyarrow as pa

from reelrank.data_prep.check_catalogue import CatalogueChecker
from reelrank.data_prep.check_ratings import check_ratings, time_field
from reelrank.data_prep.checks import Checked
from reelrank.data_prep.dates import find_date_order
from reelrank.data_prep.options import DateOrder, ReadOptions
from reelrank.data_prep.recognition import DataFile
from reelrank.domain.errors import Reason, ReelrankError
from reelrank.domain.scale import Scale

logger = logging.getLogger(__name__)

SHOWN_REJECTS = 10  # of each file


class FileReader:
    def __init__(self, file: DataFile, options: ReadOptions, home_scale: Scale | None, received_ms: int) -> None:
        if home_scale and options.scale and options.scale != home_scale:
            raise ReelrankError(
                f"This home's rating scale is {home_scale}, not {options.scale}, and a home has only one. "
                "Leave out --scale, or use another home (--home)."
            )
        self.name = file.text.name
        self.subject = file.format.subject
        self.scale = home_scale or options.scale or file.format.scale
        self._file = file
        self._scale_is_fixed = home_scale is not None
        self._received_ms = received_ms
        self._date_order = cache(lambda: options.date_order or self._find_date_order())

    def batches(self, *, quiet: bool = False) -> Iterator[Checked]:
        """Ends by logging the first few rejected rows, or by raising if they were over half of the file."""
        check = self._validator()
        read = 0
        reasons: Counter[str] = Counter()
        examples: dict[str, dict[str, Any]] = {}
        shown: list[dict[str, Any]] = []
        for rows in _read_ahead(self._file.format.read(self._file.text)):
            checked = check(rows)
            if not quiet and not read and self.subject == "ratings" and not time_field(rows):
                logger.warning("%s has no timestamp or date column, so its ratings count as made now", self.name)
            read += len(rows)
            rejected = checked.rejected
            shown += rejected[: SHOWN_REJECTS - len(shown)].to_pylist()
            for reason in rejected["reason"].value_counts().to_pylist():
                reasons[reason["values"]] += reason["counts"]
                first = rejected["reason"].index(reason["values"]).as_py()
                examples.setdefault(reason["values"], rejected.slice(first, 1).to_pylist()[0])
            yield checked
        if 2 * reasons.total() > read:
            raise self._refusal(read, reasons.total(), examples[reasons.most_common(1)[0][0]])
        if quiet:
            return
        for row in shown:
            logger.warning("Rejected %s, %s [%s]", self.name, _described(row), row["reason"])
        if reasons.total() > len(shown):
            logger.warning("Rejected %s more rows of %s", f"{reasons.total() - len(shown):,}", self.name)

    def _validator(self) -> Callable[[pa.Table], Checked]:
        if self.subject != "ratings":
            return CatalogueChecker(self.subject)
        return lambda rows: check_ratings(rows, self.scale, self._received_ms, self._date_order)

    def _find_date_order(self) -> DateOrder:
        batches = self._file.format.read(self._file.text)
        return find_date_order(self.name, (rows[time_field(rows)].combine_chunks() for rows in batches))

    def _refusal(self, read: int, rejected: int, typical: dict[str, Any]) -> ReelrankError:
        if typical["reason"] != Reason.OFF_SCALE:
            remedy = "Mend the file and try again."
        elif self._scale_is_fixed:
            remedy = f"This home's scale is {self.scale}: convert the ratings to it, or use another home with --scale."
        else:
            remedy = f"The scale is {self.scale}: name the file's own with --scale MIN:MAX:STEP, such as 1:10:1."
        return ReelrankError(
            f"{self.name} is refused: {rejected:,} of its {read:,} rows are bad, like {_described(typical)}. {remedy}"
        )


def _read_ahead(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Cuts the next batch into cells on a second core while this one is checked and stored."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (rows := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield rows


def _described(row: dict[str, Any]) -> str:
    return f"line {row['position']} ({row['raw'][:80]!r}): {row['detail']}"
