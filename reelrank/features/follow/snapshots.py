"""A snapshot's row keeps its own time, unless it would then lose to an older word on the same vote."""

from collections.abc import Sequence

from reelrank.domain.events import SECTIONS
from reelrank.domain.votes import version_steps, version_time_ms
from reelrank.features.follow.rows import Entry
from reelrank.features.follow.votes import Vote
from reelrank.serving.schema import user_rows
from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.store.base import Store
from reelrank.warehouse.master.master_data import MasterData


class Rivals:
    """What the site holds already of these votes, from an `ingest` of the table or from its earlier changes."""

    def __init__(self, master: MasterData, store: Store, votes: Sequence[Vote]) -> None:
        self._aliases: dict[str, str] = {}
        self._served: dict[user_rows.Entry, int] = {}
        if not votes:
            return
        manifest, live = master.manifest(), Generations(store).live()
        self._ratings = manifest.rating_scale.ratings
        waiting = (load for load in manifest.loads if load.number > (live.last_load if live else 0))
        self._has_unserved = any(load.origin != "log" and "ratings" in load.tallies for load in waiting)
        if live:
            tables = Tables(store, live)
            self._aliases = tables.aliases
            self._served = user_rows.current_versions(tables[TableName.HISTORY], set(map(self._key, votes)))

    def time_of(self, vote: Vote, entry: Entry, *, is_again: bool) -> int:
        """`is_again` if the topic has had changes before this snapshot."""
        taken_ms = entry.change.time_ms
        own_ms = min(vote.stated_ms or 0, taken_ms) + self._has_unserved  # a load that waits may hold a tie
        if (version := self._served.get(self._key(vote))) is None:
            return own_ms
        steps, rival_ms = version_steps(version), version_time_ms(version)
        if vote.rating == (None if steps is None else self._ratings[steps]) or not own_ms <= rival_ms < taken_ms:
            return own_ms
        # A table may keep a row for each time that someone rated, and then the later row is the rival.
        is_outdated = rival_ms == own_ms or is_again or entry.change.key_columns() == {*entry.reading.id_columns()}
        return rival_ms + 1 if is_outdated else own_ms

    def _key(self, vote: Vote) -> user_rows.Entry:
        return vote.user_id, SECTIONS[vote.code // 2], self._aliases.get(vote.movie_id, vote.movie_id)
