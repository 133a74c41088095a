"""Records of any types in one request, taken whole or not at all.

All are checked before anything is done for any, and they go to the log in one write. A feature adds the types that its
own routes send.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Literal, NamedTuple

import msgspec
from apiflask import APIBlueprint
from flask import Flask, Response, current_app, request

from reelrank.domain.errors import InvalidValue
from reelrank.domain.events import Event, EventType, Logged, Profile, checked_event, checked_profile, checked_time
from reelrank.domain.scale import Scale
from reelrank.webapp.api.bodies import checked_items, converted, read_items
from reelrank.webapp.api.users import admitted
from reelrank.webapp.auth.access import require_scope
from reelrank.webapp.auth.api_keys import Scope
from reelrank.webapp.backend import backend
from reelrank.webapp.receipts import receipt_at
from reelrank.webapp.response.json_answers import Receipt, documented, json_response
from reelrank.webapp.voting import home_scale, settle_scale

MAX_BODY_BYTES = 32 << 20

Records = Mapping[int, dict[str, Any]]  # by their index in the body
Sending = AbstractContextManager[Sequence[Logged]]  # what it gives is logged within its block

events_api = APIBlueprint("events", __name__, url_prefix="/api")


class RecordKind(NamedTuple):
    """`prepare` raises for the first fault in the records, and changes nothing."""

    scope: Scope
    prepare: Callable[[Records], Sending]
    holds_transaction: bool = False  # while it sends, so that it must begin after the others


class AnyRecord(msgspec.Struct, kw_only=True):
    """Its other fields depend on its type, as in the event log. `time_ms` is the time of receipt if left out."""

    type: str
    v: Literal[1] = 1
    time_ms: int | None = None

    def time(self, received_ms: int) -> int:
        return checked_time(self.time_ms, received_ms, "time_ms")


class _UsersEvent(AnyRecord):
    user_id: str | int
    movie_id: str | int
    rating: float | None = None
    kind: str | None = None
    show: str | None = None


class _Profile(AnyRecord):
    user_id: str | int
    fields: dict[str, Any]


def take_records(app: Flask, record_type: str, kind: RecordKind) -> None:
    app.extensions.setdefault("record_kinds", {})[record_type] = kind


@events_api.post("/events")
@documented(events_api, Receipt, status=202, takes=list[AnyRecord], access="write or editor", errors=[409])
def post_events() -> Response:
    """Send records of any types, which are taken whole or not at all. Each needs the scope of its own route."""
    request.max_content_length = MAX_BODY_BYTES
    kinds = dict.fromkeys([*EventType, "profile"], _OF_USERS) | current_app.extensions.get("record_kinds", {})

    def with_kind(record: dict[str, Any]) -> tuple[RecordKind, dict[str, Any]]:
        if (kind := kinds.get(converted(record, AnyRecord).type)) is None:
            raise InvalidValue("type", f"must be one of {', '.join(kinds)}")
        return kind, record

    body = read_items(dict[str, Any], with_kind)
    by_kind: defaultdict[RecordKind, dict[int, dict[str, Any]]] = defaultdict(dict)
    for index, (kind, record) in enumerate(body):
        by_kind[kind][index] = record
    for kind in by_kind:
        require_scope(kind.scope)
    in_order = sorted(by_kind, key=lambda kind: (kind.holds_transaction, kind is not _OF_USERS))
    prepared = [kind.prepare(by_kind[kind]) for kind in in_order]
    with ExitStack() as stack:
        kept = [one for sending in prepared for one in stack.enter_context(sending)]
        position = backend().log.send(kept)
    return json_response(Receipt(len(kept), receipt_at(position), len(body) - len(kept)), 202)


def _prepare_users_records(records: Records) -> Sending:
    scale, clock = home_scale(), backend().clock

    def check(record: dict[str, Any]) -> Event | Profile:
        if record["type"] == "profile":
            change = converted(record, _Profile)
            now = clock.received_ms(change.user_id, "")
            return checked_profile(change.user_id, change.fields, received_ms=now, time_ms=change.time(now))
        new = converted(record, _UsersEvent)
        now = clock.received_ms(new.user_id, new.movie_id)
        return checked_event(
            EventType(new.type),
            new.user_id,
            new.movie_id,
            scale=scale,
            received_ms=now,
            rating=new.rating,
            time_ms=new.time(now),
            kind=new.kind,
            show=new.show,
        )

    return _sending(checked_items(records, check), scale)


@contextmanager
def _sending(events: Sequence[Event | Profile], scale: Scale) -> Iterator[Sequence[Logged]]:
    """It comes first, since the rate limit may yet refuse the request."""
    kept = admitted(events)
    if any(isinstance(event, Event) and event.section == "votes" for event in kept):
        settle_scale(scale)
    yield kept


_OF_USERS = RecordKind("write", _prepare_users_records)
