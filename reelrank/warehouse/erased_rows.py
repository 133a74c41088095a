"""Keeps erased users out of the rows that are on their way in."""

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.domain.erasure import ErasedUsers


def are_erased_events(events: pa.Table, erased: ErasedUsers, margin_ms: int) -> pa.ChunkedArray:
    """Those up to `margin_ms` after the erasure count too, as do undated ones."""
    found = erased.among(pc.unique(events["user_id"]).to_pylist())
    limits = pa.array([time_ms + margin_ms for time_ms in found.values()], pa.int64())
    limit = limits.take(pc.index_in(events["user_id"], pa.array(found, pa.string())))
    return pc.less_equal(events["time_ms"].cast(pa.int64()).fill_null(0), limit).fill_null(False)


def are_erased_rejects(rejects: pa.Table, erased: ErasedUsers) -> pa.Array:
    return pa.array([row is not None and erased.covers_reject(*row) for row in texts_of_users(rejects)], pa.bool_())


def texts_of_users(rejects: pa.Table) -> list[tuple[str, str | None] | None]:
    """Each row's text and its user cell, or None for a row of the catalogue."""
    rows = rejects.select([name for name in ("subject", "raw", "cells") if name in rejects.column_names]).to_pylist()
    return [
        (row["raw"], msgspec.json.decode(row.get("cells") or "{}").get("user_id"))
        if row["subject"] in ("ratings", "watches")
        else None
        for row in rows
    ]
