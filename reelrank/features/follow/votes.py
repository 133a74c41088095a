"""Rows of ratings, through the checks for files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from reelrank.data_prep.formats.base import WITHDRAWAL_WORD
from reelrank.data_prep.formats.ratings import Ratings
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.parse.headers import TIME_FIELDS
from reelrank.data_prep.parse.rows import cells_of, with_columns, with_fault
from reelrank.data_prep.validate.check_ratings import check_ratings, count_ratings
from reelrank.data_prep.validate.scales import ScaleRule
from reelrank.domain.errors import Reason
from reelrank.domain.events import EVENT_VERSION, TYPES, Event
from reelrank.domain.times import now_ms
from reelrank.features.follow.connect_types import decimal, decimal_places, is_decimal
from reelrank.features.follow.rejections import Rejection
from reelrank.features.follow.rows import Entry, as_table
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.user_data import as_merged

_NO_POINT = "the rating is a NUMERIC without a schema: give the connector decimal.handling.mode=string"
_CHECKED = "position", "type", "user_id", "movie_id", "steps", "time_ms", "kind", "show"


class Vote(NamedTuple):
    code: int  # of its type
    user_id: str
    movie_id: str
    rating: float | None
    stated_ms: int | None
    kind: str | None
    show: str | None

    def event(self, time_ms: int, received_ms: int) -> Event:
        what = EVENT_VERSION, TYPES[self.code], self.user_id, self.movie_id
        return Event(*what, time_ms, received_ms, self.rating, self.kind, self.show)


class VoteChecker:
    def __init__(self, topic: str, options: ReadOptions, master: MasterData) -> None:
        self.decimal_places: int | None = None
        self._topic, self._options, self._master = topic, options, master
        if options.scale:  # one that does not fit the home's is refused at once
            self._scales().judge(Counter(options.scale.ratings))

    def __call__(self, entries: Sequence[Entry], *, is_dated: bool) -> Iterator[tuple[int, Vote | Rejection]]:
        """They have the same columns. Each result comes with its entry's place."""
        scales, order = self._scales(), self._options.date_order
        rows = self._table(entries, scales, is_dated)
        accepted, rejected, _ = check_ratings(
            rows, scales.source, now_ms(), lambda: order or "dmy", stored_on=scales.target, kinds=self._options.kinds
        )
        if not self._master.manifest().scale and (ratings := count_ratings(rows)):
            scales.judge(ratings)
        if accepted["steps"].null_count < len(accepted):
            self._master.settle_scale(scales.target)
        for row in rejected.select(["position", "reason", "detail"]).to_pylist():
            entry = entries[row["position"]]
            yield row["position"], Rejection(entry.change.record, Reason(row["reason"]), row["detail"], entry)
        accepted = as_merged(accepted, self._master.merges.done(), self._master.erased.read())
        names, values = accepted.column_names, scales.target.ratings
        columns = (accepted[name].to_pylist() if name in names else [None] * len(accepted) for name in _CHECKED)
        for place, code, user_id, movie_id, steps, *others in zip(*columns, strict=True):
            yield place, Vote(code, user_id, movie_id, None if steps is None else values[steps], *others)

    def _scales(self) -> ScaleRule:
        return ScaleRule(self._topic, Ratings(), self._options, self._master.manifest().scale)

    def _table(self, entries: Sequence[Entry], scales: ScaleRule, is_dated: bool) -> pa.Table:
        columns = [one for one in entries[0].reading.columns if is_dated or one[0] not in TIME_FIELDS]
        rows = as_table(entries, columns, self._options.date_order)
        stated = cells_of(rows, "rating").to_pylist()
        ratings = [WITHDRAWAL_WORD if entry.is_deletion else text for entry, text in zip(entries, stated, strict=True)]
        if encoded := set(filter(is_decimal, set(ratings))):
            if self.decimal_places is None:
                self.decimal_places = decimal_places(filter(encoded.__contains__, ratings), scales.source)
            if (places := self.decimal_places) is None:
                rows = with_fault(rows, pa.array(text in encoded for text in ratings), _NO_POINT)
            else:
                decoded = {text: decimal(places, text) for text in encoded}
                ratings = [decoded.get(text, text) for text in ratings]
        return with_columns(rows, rating=pa.array(ratings))
