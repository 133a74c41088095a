"""The tables of hql/, read from their files or worked out with Arrow. A test holds each equal to Spark's."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank import hql
from reelrank.data_prep.stored_catalogue import changes_by_field
from reelrank.domain.events import SECTIONS
from reelrank.domain.scale import MICRO
from reelrank.domain.votes import CODES, WITHDRAWN
from reelrank.warehouse.computed import ComputedTables
from reelrank.warehouse.manifest import Load
from reelrank.warehouse.ordering import with_counted_times
from reelrank.warehouse.results import NoTables
from reelrank.warehouse.schemas import PROFILE_FIELDS, SCHEMAS
from reelrank.warehouse.storage import Storage

# Spark writes no file for these while they are empty.
_COPIED = {
    "exclusions": pa.schema({"user_id": pa.string(), "start_ms": pa.int64(), "end_ms": pa.int64()}),
    "movie_aliases": pa.schema({"movie_id": pa.string(), "merged_into": pa.string()}),
}
_FIELDS = pa.schema({"movie_id": pa.string(), "field": pa.string(), "value": pa.string(), "load": pa.int32()})
_PAIR = ["user_id", "movie_id"]
_UTC = pa.timestamp("ms", "UTC")


class ArrowViews:
    """Each method with a view's name says what that view's .hql file does."""

    def __init__(self, storage: Storage, computed: ComputedTables | None, loads: Sequence[Load]) -> None:
        """Before the first batch there is only master data, which is then that of `loads`."""
        self._storage, self._computed = storage, computed
        self._loads = computed.loads if computed else loads

    def table(self, name: str) -> pa.Table:
        if name in hql.MASTER_TABLES:
            return self._master(name)
        if self._computed and name in self._computed.folders:
            parts = self._storage.read_folder(self._computed.folders[name])
            stored = pa.concat_tables(parts) if parts or name not in _COPIED else _COPIED[name].empty_table()
            return _in_utc(stored)
        view: Callable[[], pa.Table] | None = getattr(self, name, None)
        if view is None:
            raise NoTables
        return view()

    def _master(self, name: str, columns: list[str] | None = None) -> pa.Table:
        """Like Hive it goes by folders, since an erasure may have renamed files after the batch."""
        empty = SCHEMAS[name].empty_table()
        parts = [(empty, "")]
        for segment in (load.segment for load in self._loads if name in load.files):
            files = sorted(self._storage.entries(f"{name}/segment={segment}"))
            parts += [(self._storage.read(name, segment, file, columns), segment) for file in files]
        return pa.concat_tables(
            rows.select(columns) if columns else rows.append_column("segment", pa.repeat(segment, len(rows)))
            for rows, segment in parts
        )

    def _parameter(self, name: str) -> int:
        if not self._computed:
            raise NoTables
        return int(self._computed.parameters[name])

    def _micro(self, steps: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.add(
            pc.multiply(steps.cast(pa.int64()), self._parameter("step_micro")), self._parameter("minimum_micro")
        )

    def _with_average(self, counts: pa.Table) -> pa.Table:
        above = pc.divide(pc.multiply(counts["total_steps"], self._parameter("step_micro")), counts["votes"])
        average = _stars(pc.add(above, self._parameter("minimum_micro")))
        return counts.drop_columns("total_steps").append_column("average", average)

    def _with_aliases(self, rows: pa.Table) -> pa.Table:
        if not len(aliases := self.table("movie_aliases")):
            return rows
        targets = aliases["merged_into"].take(pc.index_in(rows["movie_id"], aliases["movie_id"].combine_chunks()))
        return rows.set_column(rows.column_names.index("movie_id"), "movie_id", pc.coalesce(targets, rows["movie_id"]))

    def catalogue_fields(self) -> pa.Table:
        rows = [
            {"movie_id": movie_id, "field": field, "value": _json(value), "load": load}
            for (movie_id, field), (value, load) in changes_by_field(self._master("catalogue")).items()
        ]
        return pa.Table.from_pylist(rows, _FIELDS)

    def tag_counts(self) -> pa.Table:
        tags = self._with_aliases(self._master("user_tags"))
        tags = tags.append_column("key", pc.utf8_lower(tags["tag"]))
        latest = _last(tags, [*_PAIR, "key"], ["time_ms", "removed", "tag"]).filter(~pc.field("removed"))
        spellings = _grouped(latest, ["movie_id", "key", "tag"], uses=("user_id", "count"))
        ordered = spellings.sort_by([("uses", "descending"), ("tag", "ascending")])
        return _grouped(ordered, ["movie_id", "key"], tag=("tag", "first"), users=("uses", "sum")).drop_columns("key")

    def movies(self) -> pa.Table:
        is_listed = pc.field("title").is_valid() & ~pc.field("hidden") & pc.field("merged_into").is_null()
        return self.table("movie_states").filter(is_listed).drop_columns(["hidden", "merged_into", "changed"])

    def latest_bans(self) -> pa.Table:
        bans = self._master("user_bans")
        marks = pc.add(pc.multiply(bans["time_ms"], CODES), pc.if_else(bans["banned"], 0, WITHDRAWN))
        return _last(bans.append_column("mark", marks), ["user_id"], ["mark"]).select(["user_id", "banned", "mark"])

    def versioned_events(self, extras: Sequence[str] = ("load", "kind", "show")) -> pa.Table:
        events = with_counted_times(
            self._master("events", [*_PAIR, "type", "steps", "time_ms", "received_ms", *extras])
        )
        if len(exclusions := self.table("exclusions")):
            suspects = events.select(["user_id", "time_ms"]).append_column("row", pa.arange(0, len(events)))
            is_within = (pc.field("time_ms") >= pc.field("start_ms")) & (pc.field("time_ms") <= pc.field("end_ms"))
            is_kept = np.ones(len(events), bool)
            is_kept[suspects.join(exclusions, "user_id", join_type="inner").filter(is_within)["row"].to_numpy()] = False
            events = events.filter(is_kept)
        is_removal = pc.equal(pc.bit_wise_and(events["type"], 1), 1)
        codes = pc.if_else(is_removal, WITHDRAWN, events["steps"].fill_null(0).cast(pa.int64()))
        columns = {
            "section": pc.divide(events["type"], pa.scalar(2, pa.int8())),
            "mark": pc.add(pc.multiply(events["time_ms"], CODES), codes),
        }
        return self._with_aliases(pa.table(_picked(events, _PAIR) | columns | _picked(events, extras)))

    def marked_events(self, extras: Sequence[str] = ("load", "kind", "show")) -> pa.Table:
        banned = self.latest_bans().filter(pc.field("banned"))["user_id"].combine_chunks()
        events = self.versioned_events(extras).filter((pc.field("section") <= 1) & ~pc.field("user_id").isin(banned))
        return events.set_column(len(_PAIR), "is_watch", pc.equal(events["section"], 1))

    def winning_events(self) -> pa.Table:
        return _grouped(self.marked_events(()), [*_PAIR, "is_watch"], mark=("mark", "max"))

    def user_history(self) -> pa.Table:
        winners = _grouped(self.versioned_events(()), ["user_id", "section", "movie_id"], mark=("mark", "max"))
        packed = _grouped(winners, ["user_id", "section"], movie_ids=("movie_id", "list"), marks=("mark", "list"))
        return packed.set_column(1, "section", pa.array(SECTIONS).take(packed["section"]))

    def latest_votes(self) -> pa.Table:
        code = pc.bit_wise_and(pc.field("mark"), CODES - 1)
        votes = self.winning_events().filter(~pc.field("is_watch") & (code != WITHDRAWN))
        steps = pc.bit_wise_and(votes["mark"], CODES - 1).cast(pa.int8())
        times = pc.divide(votes["mark"], CODES).cast(_UTC)
        return pa.table(
            _picked(votes, _PAIR) | {"steps": steps, "rating": _stars(self._micro(steps)), "rated_at": times}
        )

    def movie_months(self) -> pa.Table:
        counts = self.table("vote_counts").filter(pc.field("month").is_valid())
        sums = {name: (name, "sum") for name in ("votes", "total_steps")}
        return self._with_average(
            _grouped(counts, ["movie_id", "month"], **sums).sort_by([("movie_id", "ascending"), ("month", "ascending")])
        )

    def movie_days(self) -> pa.Table:
        counts = self.table("vote_counts").filter(pc.field("day").is_valid())
        return self._with_average(counts.select(["movie_id", "day", "votes", "total_steps"]))

    def rating_counts(self) -> pa.Table:
        counts = self.table("vote_counts").filter(pc.field("steps").is_valid()).select(["movie_id", "steps", "votes"])
        return counts.add_column(2, "rating", _stars(self._micro(counts["steps"])))

    def movie_averages(self) -> pa.Table:
        counts = self.table("rating_counts")
        counts = counts.append_column("micro", pc.multiply(counts["votes"], self._micro(counts["steps"])))
        totals = _grouped(counts, ["movie_id"], votes=("votes", "sum"), total_micro=("micro", "sum"))
        movies = self.table("movies").select(["movie_id", "title", "year", "genres"])
        places = pc.index_in(movies["movie_id"], totals["movie_id"].combine_chunks())
        movies, totals = movies.filter(places.is_valid()), totals.take(places.drop_null())
        average = _stars(pc.divide(totals["total_micro"], totals["votes"]))
        return pa.table(
            _picked(movies, movies.column_names) | _picked(totals, ["votes", "total_micro"]) | {"average": average}
        )

    def site_average(self) -> pa.Table:
        movies = self.movie_averages()
        votes, total = (pc.sum(movies[name], min_count=0).as_py() for name in ("votes", "total_micro"))
        return pa.table(
            {"votes": [votes], "mean_micro": [total // votes if votes else self._parameter("middle_micro")]}
        )

    def rankings(self) -> pa.Table:
        movies, prior = self.movie_averages(), self._parameter("prior_votes")
        pulled = pc.add(movies["total_micro"], prior * self.site_average()["mean_micro"][0].as_py())
        movies = movies.append_column("weighted", _stars(pc.divide(pulled, pc.add(movies["votes"], prior))))
        genres = pa.array(
            [[*dict.fromkeys(["ALL", *own])] for own in movies["genres"].to_pylist()], pa.list_(pa.string())
        )
        rows = movies.drop_columns(["genres", "total_micro"]).take(pc.list_parent_indices(genres))
        rows = rows.add_column(0, "genre", genres.flatten())
        by_genre = rows.select(["genre", "average", "weighted"]).to_pandas().groupby("genre")
        for score in "average", "weighted":
            places = by_genre[score].rank(method="min", ascending=False).to_numpy(np.int32)
            rows = rows.append_column(f"place_by_{score}", pa.array(places))
        return rows.sort_by([("genre", "ascending"), ("place_by_weighted", "ascending")])

    def users(self) -> pa.Table:
        said = self._master("user_profiles").sort_by([(name, "ascending") for name in ("load", "source", "position")])
        names, rows = [*PROFILE_FIELDS, "other"], pa.arange(0, len(said))
        stated = pa.table(
            {"user_id": said["user_id"]} | {name: pc.if_else(said[name].is_valid(), rows, None) for name in names}
        )
        latest = _grouped(stated, ["user_id"], **{name: (name, "max") for name in names})
        return pa.table({"user_id": latest["user_id"]} | {name: said[name].take(latest[name]) for name in names})


def _grouped(rows: pa.Table, keys: list[str], **measures: tuple[str, str]) -> pa.Table:
    """On one thread, so that `first` and `list` keep the order of the rows."""
    found = rows.group_by(keys, use_threads=False).aggregate(list(measures.values()))
    return pa.table(_picked(found, keys) | {name: found["_".join(measure)] for name, measure in measures.items()})


def _last(rows: pa.Table, keys: list[str], order: list[str]) -> pa.Table:
    rows = rows.sort_by([(name, "ascending") for name in order])
    return rows.take(_grouped(rows.append_column("row", pa.arange(0, len(rows))), keys, row=("row", "max"))["row"])


def _picked(rows: pa.Table, names: Sequence[str]) -> dict[str, pa.ChunkedArray]:
    return {name: rows[name] for name in names}


def _stars(micro: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.divide(micro, float(MICRO))


def _in_utc(rows: pa.Table) -> pa.Table:
    return rows.cast(
        pa.schema(field.with_type(_UTC) if pa.types.is_timestamp(field.type) else field for field in rows.schema)
    )


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
