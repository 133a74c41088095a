"""Bans in the body of `POST /api/events`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from reelrank.domain.events import Ban
from reelrank.domain.ids import clean_user_id
from reelrank.features.members.bans import latest_bans, tell_features
from reelrank.webapp.api.bodies import checked_items, converted
from reelrank.webapp.api.events import AnyRecord, RecordKind, Records, Sending
from reelrank.webapp.backend import backend


class _Ban(AnyRecord):
    user_id: str | int
    banned: bool


def _prepare(records: Records) -> Sending:
    bans = checked_items(records, _checked)
    # A ban of an earlier time may lose to one that is logged already, and its user's reviews must follow the winner.
    dated = {
        ban.user_id for ban, record in zip(bans, records.values(), strict=True) if record.get("time_ms") is not None
    }
    return _sending(bans, latest_bans(backend().runtime, dated) if dated else [])


def _checked(record: dict[str, Any]) -> Ban:
    new = converted(record, _Ban)
    return Ban(clean_user_id(new.user_id), new.banned, new.time(backend().clock.received_ms(new.user_id, "")))


@contextmanager
def _sending(bans: Sequence[Ban], known: Sequence[Ban]) -> Iterator[Sequence[Ban]]:
    for winner in {ban.user_id: ban for ban in sorted([*known, *bans], key=lambda ban: ban.version)}.values():
        tell_features(backend().runtime, winner)
    yield bans


BANS = RecordKind("admin", _prepare)
