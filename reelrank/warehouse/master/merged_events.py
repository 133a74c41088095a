"""The events that carry a merge of users out: copies under the new id, and removals under the old."""

from collections.abc import Iterable, Mapping
from typing import Any

from reelrank.domain.events import EVENT_VERSION, SECTIONS, Event, Section, event_type_in
from reelrank.domain.scale import Scale
from reelrank.domain.votes import event_version, is_present, not_before, version_steps, version_time_ms, vote_version
from reelrank.eventlog.base import EventLog
from reelrank.warehouse.master.user_merges import Merge

Entry = tuple[Section, str]  # with the id of the movie that the event was cast for
Versions = dict[Entry, int]


def versioned(row: Mapping[str, Any]) -> tuple[Entry, int]:
    """Of a row of `events`."""
    section, is_removal = divmod(row["type"], 2)
    return (SECTIONS[section], row["movie_id"]), event_version(row["time_ms"], row["steps"] or 0, is_removal)


def winning(rows: Iterable[Mapping[str, Any]]) -> Versions:
    return dict(sorted(map(versioned, rows)))


def send_merged(log: EventLog, merge: Merge, versions: Versions, aliases: Mapping[str, str], scale: Scale) -> int:
    """Returns how many entries moved. The events depend on nothing but the arguments, so a repeat changes nothing.

    A removal is copied only if it hides an entry of a merged movie, so it does not cost the other user their own.
    """
    removed = vote_version(merge.until_ms, None)
    present = {entry: version for entry, version in versions.items() if is_present(version)}
    oldest: Versions = {}
    for (section, movie_id), version in sorted(present.items(), key=lambda item: item[1]):
        oldest.setdefault((section, aliases.get(movie_id, movie_id)), version)
    copies = [
        _event(merge.into_id, (section, movie_id), not_before(version, merge.earliest_ms), merge.until_ms, scale)
        for (section, movie_id), version in versions.items()
        if oldest.get((section, aliases.get(movie_id, movie_id)), removed) <= version < removed
    ]
    if present:  # in two writes, because Kafka may take only a part of one
        log.send(copies)
        log.send([_event(merge.user_id, entry, removed, merge.until_ms, scale) for entry in present])
    return len(present)


def _event(user_id: str, entry: Entry, version: int, received_ms: int, scale: Scale) -> Event:
    (section, movie_id), steps = entry, version_steps(version)
    rating = scale.ratings[steps] if section == "votes" and steps is not None else None
    event_type = event_type_in(section, is_removal=steps is None)
    return Event(EVENT_VERSION, event_type, user_id, movie_id, version_time_ms(version), received_ms, rating)
