"""From records of the log to the redo record of a shard's next step. It reads the generation and changes nothing."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from reelrank.domain.erasure import ErasedUsers
from reelrank.domain.errors import InvalidEvent, Reason
from reelrank.domain.events import Ban, Edit, Event, EventType, Logged, decode_event, subject_of
from reelrank.domain.movies import Movie, MovieState
from reelrank.domain.owners import owner_of
from reelrank.domain.scores import scores_of
from reelrank.domain.tally import Tally
from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import Excluded, is_present, version_steps, version_time_ms
from reelrank.eventlog.base import Record
from reelrank.serving.schema import user_rows
from reelrank.serving.schema.generation import Head, TableName, Tables, read_exclusions
from reelrank.serving.schema.movie_rows import read_histograms, read_index, read_movies, read_states
from reelrank.serving.schema.row_keys import row_key
from reelrank.serving.schema.timelines import read_timelines
from reelrank.serving.schema.user_rows import read_bans
from reelrank.serving.store.base import side_by_side
from reelrank.serving.write.redo import Quarantined, Recount, Redo
from reelrank.serving.write.sharding import Sharding

Winners = dict[user_rows.Entry, int]

_USES = EventType.RATING, EventType.WATCH  # in a home without a catalogue, these make an item


class StepPlanner:
    def __init__(self, tables: Tables, shard: int, head: Head) -> None:
        self._tables, self._shard, self._sharding = tables, shard, Sharding.of(tables)
        self._has_bans = head.has_bans or tables.generation.has_bans

    def plan(self, records: Sequence[Record], erased: ErasedUsers) -> tuple[Redo, Tally]:
        logged, quarantined = self._decode(records)
        reasons, read = Counter(row.reason for row in quarantined), self._accounted_for(logged)
        if erased:
            logged = [one for one in logged if isinstance(one, Edit) or not erased.covers(one.user_id, one.time_ms)]
            reasons += Counter({Reason.ERASED_USER.value: read - self._accounted_for(logged)})
            quarantined = [row for row in quarantined if not erased.covers_reject(owner_of(row.raw))]
        events = [one for one in logged if isinstance(one, Event)]
        others = [one for one in logged if not isinstance(one, Event)]

        current, changes, duplicates = self._winning_events(events)
        before, movies = self._changed_movies([one for one in others if isinstance(one, Edit)], events)
        bans = [one for one in others if isinstance(one, Ban)]
        old_bans = self.bans_of({*(user_id for user_id, _, _ in changes), *(ban.user_id for ban in bans)})
        new_bans: dict[str, int] = {}
        for ban in sorted(bans, key=lambda ban: ban.version):
            if ban.version > old_bans.get(ban.user_id, -1):
                new_bans[ban.user_id] = ban.version

        stale_links = [row_key(movie.key_id) for movie in before.values() if movie.imdb_id]
        redo = Redo(
            self.recounts(current, changes, old_bans, old_bans | new_bans, movies),
            list(movies.values()),
            new_bans,
            dict(user_rows.live_row(entry, version) for entry, version in changes.items()),
            quarantined,
            {TableName.LINKS: stale_links},
        )
        return redo, Tally(self._accounted_for(logged) - duplicates, duplicates, dict(reasons))

    def bans_of(self, user_ids: Collection[str]) -> dict[str, int]:
        return read_bans(self._tables, user_ids, self._shard) if self._has_bans else {}

    def votes_of(self, user_id: str) -> Winners:
        """Those that this shard counts."""
        versions = user_rows.read_versions(self._tables[TableName.HISTORY], user_id, "votes")
        own = (movie_id for movie_id in versions if self._sharding.of_movie(movie_id) == self._shard)
        return {(user_id, "votes", movie_id): versions[movie_id] for movie_id in own}

    def recounts(
        self,
        current: Winners,
        changes: Winners,
        old_bans: Mapping[str, int],
        new_bans: Mapping[str, int],
        edited: Mapping[str, Movie],
    ) -> dict[str, Recount]:
        """Each vote that is touched leaves the counts as it was, and enters them as it will be."""
        was_banned, is_banned = (
            {user_id for user_id, version in bans.items() if is_present(version)} for bans in (old_bans, new_bans)
        )
        touched = {entry: current.get(entry) for entry in changes if entry[1] == "votes"}
        for user_id in was_banned ^ is_banned:
            touched |= self.votes_of(user_id)
        movie_ids = {*(movie_id for _, _, movie_id in touched), *edited}
        readers = read_histograms, read_index, read_movies, read_timelines
        reads = [partial(read, self._tables, movie_ids) for read in readers]
        histograms, ranked_as, movies, timelines = side_by_side(self._tables.store, reads)
        moves: dict[str, dict[int, tuple[int, int]]] = {movie_id: {} for movie_id in movie_ids}
        for entry, old in touched.items():
            for version, banned, change in (old, was_banned, -1), (changes.get(entry, old), is_banned, +1):
                if version is not None and (steps := version_steps(version)) is not None and entry[0] not in banned:
                    histograms[entry[2]][steps] += change
                    own, day = moves[entry[2]], version_time_ms(version) // DAY_MS
                    votes, total = own.get(day, (0, 0))
                    own[day] = votes + change, total + change * steps
        generation = self._tables.generation
        return {
            movie_id: Recount(
                histogram,
                scores_of(histogram, generation.scale, generation.prior),
                timelines[movie_id].moved(moves[movie_id], generation.first_day),
                ranked_as.get(movie_id),
                _as_ranked(edited.get(movie_id) or movies.get(movie_id)),
                _as_ranked(movies.get(movie_id)) if movie_id in edited else None,
            )
            for movie_id, histogram in histograms.items()
        }

    def _decode(self, records: Sequence[Record]) -> tuple[list[Logged], list[Quarantined]]:
        logged, quarantined, scale = [], [], self._tables.generation.scale
        for record in records:
            try:
                logged.append(decode_event(record.payload, record.logged_ms, scale))
            except InvalidEvent as fault:
                if not self._shard or subject_of(record.payload).type != "ban":
                    place = record.partition, record.offset
                    quarantined.append(Quarantined(*place, fault.reason, str(fault), record.excerpt()))
        return logged, quarantined

    def _accounted_for(self, logged: Sequence[Logged]) -> int:
        return sum(not isinstance(one, Ban) for one in logged) if self._shard else len(logged)

    def _winning_events(self, events: list[Event]) -> tuple[Winners, Winners, int]:
        """The versions that are stored, those that beat them, and how many events only repeat another."""
        if self._tables.generation.has_exclusions:
            excluded = Excluded(read_exclusions(self._tables))
            events = [event for event in events if not excluded.covers(event.user_id, event.time_ms)]
        scale, counted_as = self._tables.generation.scale, self._sharding.counted_as
        incoming = {((one.user_id, one.section, counted_as(one.movie_id)), one.version(scale)) for one in events}
        winners: Winners = {}
        for entry, version in incoming:
            winners[entry] = max(version, winners.get(entry, version))
        current = user_rows.current_versions(self._tables[TableName.HISTORY], winners)
        changes = {entry: version for entry, version in winners.items() if version > current.get(entry, -1)}
        return current, changes, len(events) - sum(version != current.get(entry) for entry, version in incoming)

    def _changed_movies(
        self, edits: Sequence[Edit], events: Iterable[Event]
    ) -> tuple[dict[str, MovieState], dict[str, MovieState]]:
        """As they were, and as they will be."""
        movie_ids, has_catalogue = {edit.movie_id for edit in edits}, self._tables.generation.has_catalogue
        if not has_catalogue:
            movie_ids |= {event.movie_id for event in events if event.type in _USES}
        stored = read_states(self._tables, movie_ids)
        states = {movie_id: stored.get(movie_id) or MovieState(movie_id) for movie_id in movie_ids}
        for edit in edits:
            states[edit.movie_id] = states[edit.movie_id].edited(edit.fields, edit.time_ms)
        if not has_catalogue:
            states |= {key: replace(state, title=key) for key, state in states.items() if not state.title}
        changed = {movie_id: state for movie_id, state in states.items() if state.differs_from(stored.get(movie_id))}
        return {movie_id: stored[movie_id] for movie_id in changed.keys() & stored.keys()}, changed


def _as_ranked(movie: Movie | None) -> Movie | None:
    if movie is None or not movie.is_ranked:
        return None
    return Movie(movie.movie_id, movie.title, movie.year, movie.genres, [], movie.imdb_id, movie.shares_imdb_id)
