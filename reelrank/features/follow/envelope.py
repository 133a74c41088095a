"""What a record says has happened to a row: a site's own JSON, or Debezium's envelope, with or without a schema."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

import msgspec

from reelrank.domain.errors import InvalidEvent, Reason
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Record
from reelrank.features.follow.connect_types import Converter, Schema, converters

Row = dict[str, Any]
Kind = Literal["own", "snapshot", "insert", "update", "delete"]

_KINDS: dict[str, Kind] = {"r": "snapshot", "c": "insert", "u": "update", "d": "delete"}
_MESSAGE, _TRUNCATE = "m", "t"
_LEFT_OUT = "__debezium_unavailable_value"  # a long value that an update did not touch
_ABSENT = msgspec.Raw(b"null")


class Change(msgspec.Struct, gc=False):
    record: Record
    kind: Kind
    row: Row  # as it is now, or as it was before its deletion
    time_ms: int  # of the commit or the snapshot. For a site's own JSON it is the record's
    lsn: int = 0
    before: Row | None = None  # an update's, if PostgreSQL tells
    types: Mapping[str, Converter] | None = None  # by column, if there is a schema

    def key_columns(self) -> set[str]:
        """Those of the primary key."""
        try:
            return set(_unwrapped(self.record.key)[0])
        except InvalidEvent:
            return set()


class _Wrapper(msgspec.Struct, gc=False):
    schema: msgspec.Raw = _ABSENT
    payload: msgspec.Raw = _ABSENT


_decode_wrapper = msgspec.json.Decoder(_Wrapper).decode
_decode_object = msgspec.json.Decoder(Row).decode


def logged_ms(record: Record) -> int:
    """Its producer may have set any time, or none."""
    now = now_ms()
    return record.logged_ms if 0 < record.logged_ms < now else now


def read_change(record: Record) -> Change | None:
    """None for a record that is about no row, such as the tombstone after a deletion. Raises `InvalidEvent`."""
    if not record.payload:
        return None
    body, types = _unwrapped(record.payload)
    operation, source = body.get("op"), body.get("source")
    if not (isinstance(operation, str) and isinstance(source, dict) and body.keys() & {"before", "after", "message"}):
        return Change(record, "own", body, logged_ms(record), types=types) if body else None
    if operation == _MESSAGE:
        return None
    if operation == _TRUNCATE:
        raise InvalidEvent(Reason.MALFORMED, "a TRUNCATE", "names no rows, so none is withdrawn: use DELETE")
    before, kind = body.get("before"), _KINDS.get(operation)
    row = (before or _unwrapped(record.key or b"{}")[0]) if kind == "delete" else body.get("after")
    time_ms, lsn = source.get("ts_ms", body.get("ts_ms")) or logged_ms(record), source.get("lsn")
    if not (kind and isinstance(row, dict) and isinstance(time_ms, int) and 0 < time_ms < 2**53):
        raise InvalidEvent(Reason.MALFORMED, "the envelope", "lacks a known op, its row or its time")
    if kind == "update":
        row = {name: value for name, value in row.items() if value not in (_LEFT_OUT, [_LEFT_OUT])}
    lsn = lsn if isinstance(lsn, int) and 0 < lsn < 2**63 else 0
    return Change(record, kind, row, time_ms, lsn, before if isinstance(before, dict) else None, types)


def _unwrapped(payload: bytes) -> tuple[Row, Mapping[str, Converter] | None]:
    try:
        wrapper = _decode_wrapper(payload)
        if wrapper.payload is _ABSENT or wrapper.schema is _ABSENT:
            return _decode_object(payload), None
        if wrapper.payload == _ABSENT:
            return {}, None
        if (types := _types(bytes(wrapper.schema))) is None and wrapper.schema != _ABSENT:
            return _decode_object(payload), None
        return _decode_object(wrapper.payload), types
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise InvalidEvent(Reason.MALFORMED, "the record", "must be one JSON object") from None


@lru_cache(16)
def _types(schema: bytes) -> Mapping[str, Converter] | None:
    """None unless it is a schema of Kafka Connect's."""
    try:
        whole = msgspec.json.decode(schema, type=Schema)
    except msgspec.ValidationError:
        return None
    return converters(next((part for part in whole.fields if part.field in ("before", "after")), whole))
