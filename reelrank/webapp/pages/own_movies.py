"""A visitor's own ratings and lists, as their pages show them.

Their cookie holds the receipts of their last few writes. Until its receipt is counted, a write is shown as on its way.
After that only the store speaks, whatever it holds.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import starmap
from typing import Any, Literal, NamedTuple

from flask import g, session

from reelrank.domain.errors import Unavailable
from reelrank.domain.events import Event, Section
from reelrank.domain.scale import Scale
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.domain.votes import are_present, is_present, version_steps
from reelrank.serving.queries import LiveView
from reelrank.serving.schema.user_rows import Layers
from reelrank.webapp.auth.visitors import current_visitor, is_new_visitor, signed_in_member
from reelrank.webapp.backend import backend
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.receipts import Applied
from reelrank.webapp.voting import record

State = Literal["counted", "pending", "late"]

_REMEMBERED = 20
_LATE_MS = 10_000


class Write(NamedTuple):
    """All but the receipt is for naming it on a page. An upload names no section or movie."""

    receipt: str
    time_ms: int
    section: Section | None = None
    movie: int | None = None
    rating: float | None = None
    is_removal: bool = False


class OwnVote(NamedTuple):
    rating: float | None
    state: State


def record_own(event: Event, scale: Scale | None = None) -> None:
    remember(record([event], scale), event.section, _short(event.movie_id), event.rating, event.is_removal)


def remember(receipt: str, *about: Any) -> None:
    session["writes"] = [[receipt, now_ms(), *about], *map(list, uncounted())][:_REMEMBERED]


def uncounted() -> list[Write]:
    """Newest first. Call it before `page_view`, which then shows every write that is not among them."""
    if "uncounted" not in g:
        writes = [write for write in starmap(Write, session.get("writes", ())) if now_ms() - write.time_ms < DAY_MS]
        applied = Applied() if writes else None
        g.uncounted = [write for write in writes if applied and not applied.covers(write.receipt)]
    found: list[Write] = g.uncounted
    return found


def state_of(writes: Iterable[Write]) -> State:
    waits_ms = [now_ms() - write.time_ms for write in writes]
    return "counted" if not waits_ms else "late" if max(waits_ms) > _LATE_MS else "pending"


def is_being_merged() -> bool:
    """Whether a merge has yet to bring the member something. Likewise, call it before `page_view`."""
    if member := signed_in_member():
        with suppress(Unavailable):
            return backend().master.merges.is_pending_into(member, Applied().position)
    return False


def write_under_way(section: Section, movie_id: str) -> Write | None:
    return next((write for write in uncounted() if (write.section, write.movie) == (section, _short(movie_id))), None)


def own_vote(movie_id: str) -> OwnVote:
    if write := write_under_way("votes", movie_id):
        return OwnVote(write.rating, state_of([write]))
    version = own_version("votes", movie_id)
    steps = version_steps(version) if version else None
    return OwnVote(None if steps is None else page_view().generation.scale.ratings[steps], "counted")


def is_on_list(section: Section, movie_id: str) -> bool:
    write = write_under_way(section, movie_id)
    return not write.is_removal if write else is_present(own_version(section, movie_id))


def own_version(section: Section, movie_id: str) -> int | None:
    """The latest for the movie or any that was merged into it, which is what a batch makes of them."""
    if not any(layers := own_sections()[section]):
        return None
    view = page_view()
    ids = movie_id, *view.fields().merged_from.get(movie_id, ())
    return max(filter(None, (layers.version(view.tables.aliases.get(one, one)) for one in ids)), default=None)


def own_sections() -> Mapping[str, Layers]:
    """One read for the whole of a page."""
    if "own_sections" not in g:
        visitor_id = current_visitor()
        g.own_sections = defaultdict(Layers) if is_new_visitor() else page_view().remembered_sections(visitor_id)
    sections: Mapping[str, Layers] = g.own_sections
    return sections


def as_listed(view: LiveView, versions: Mapping[str, int]) -> dict[str, int]:
    """Likewise for a whole section, newest first. It has no removals, and only the movies that have a page."""
    fields, latest = view.fields(), dict(versions)
    for movie_id in fields.merged_into.keys() & versions.keys():
        target = fields.merged_into[movie_id]
        latest[target] = max(latest.pop(movie_id), latest.get(target, 0))
    shown = (movie_id for movie_id in latest if (movie := fields.get(movie_id)) and movie.is_listed)
    newest_first = sorted(((latest[movie_id], movie_id) for movie_id in shown), reverse=True)
    return {movie_id: version for version, movie_id in newest_first if are_present(version)}


def _short(movie_id: str) -> int:
    """Ids can be long, and a cookie holds 4 KB."""
    return zlib.crc32(movie_id.encode())
