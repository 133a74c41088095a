"""From records of the log to the redo record of a shard's next step. It reads the generation and changes nothing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from operator import itemgetter

from msgspec.structs import replace

from reelrank.domain.erasure import ErasedUsers, owner_of
from reelrank.domain.errors import InvalidEvent, Reason
from reelrank.domain.events import Ban, Edit, Event, EventType, Logged, Profile, decode_event, subject_of
from reelrank.domain.movies import Movie, MovieState
from reelrank.domain.scores import scores_of
from reelrank.domain.standing import BANNED, EXCLUDED, NO_STANDING, Standing
from reelrank.domain.tally import Tally
from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import Excluded, version_steps, version_time_ms
from reelrank.eventlog.base import Record
from reelrank.serving.schema import user_rows
from reelrank.serving.schema.breakdowns import BreakdownChanges
from reelrank.serving.schema.generation import Head, TableName, Tables, read_exclusions
from reelrank.serving.schema.movie_rows import read_histograms, read_index, read_movies, read_states
from reelrank.serving.schema.row_keys import row_key
from reelrank.serving.schema.standings import as_kept_by, read_standings
from reelrank.serving.schema.timelines import read_timelines
from reelrank.serving.store.base import side_by_side
from reelrank.serving.write.redo import Quarantined, Recount, Redo
from reelrank.serving.write.sharding import FOR_EVERY_SHARD, Sharding

Winners = dict[user_rows.Entry, int]
Standings = Mapping[str, Standing]  # by user id

_USES = EventType.RATING, EventType.WATCH  # in a home without a catalogue, these make an item
_ONLY_BANNED = (BANNED,)
_OF_STANDING = Ban, Profile


class StepPlanner:
    def __init__(self, tables: Tables, shard: int, head: Head) -> None:
        self._tables, self._shard, self._sharding = tables, shard, Sharding.of(tables)
        self._segmenting = tables.generation.segmenting
        has_left_out = head.has_bans or tables.generation.has_bans or tables.generation.has_exclusions
        self._are_voters_alike = not (has_left_out or self._segmenting.fields)

    def plan(self, records: Sequence[Record], erased: ErasedUsers) -> tuple[Redo, Tally]:
        logged, quarantined = self._decode(records)
        reasons, read = Counter(row.reason for row in quarantined), self._accounted_for(logged)
        if erased:
            logged = [one for one in logged if isinstance(one, Edit) or not erased.covers(one.user_id, one.time_ms)]
            reasons += Counter({Reason.ERASED_USER.value: read - self._accounted_for(logged)})
            quarantined = [row for row in quarantined if not erased.covers_reject(owner_of(row.raw))]
        events = [one for one in logged if isinstance(one, Event)]
        others = [one for one in logged if not isinstance(one, Event)]

        counted, excluded = self._apart_from_excluded(events)
        current, changes, duplicates = self._winning_events(counted)
        before, movies = self._changed_movies([one for one in others if isinstance(one, Edit)], events)
        standings = self._changed_standings([one for one in others if not isinstance(one, Edit)], excluded, changes)

        stale_links = [row_key(movie.key_id) for movie in before.values() if movie.imdb_id]
        redo = replace(
            self.recount(current, changes, *standings, movies),
            movies=list(movies.values()),
            history_rows=dict(user_rows.live_row(entry, version) for entry, version in changes.items()),
            quarantined=quarantined,
            deletions={TableName.LINKS: stale_links},
        )
        return redo, Tally(self._accounted_for(logged) - duplicates, duplicates, dict(reasons))

    def standings_of(self, user_ids: Collection[str]) -> Standings:
        return read_standings(self._tables, user_ids, self._shard)

    def votes_of(self, user_id: str) -> Winners:
        """Those that this shard counts."""
        versions = user_rows.read_versions(self._tables[TableName.HISTORY], user_id, "votes")
        own = (movie_id for movie_id in versions if self._sharding.of_movie(movie_id) == self._shard)
        return {(user_id, "votes", movie_id): versions[movie_id] for movie_id in own}

    def recount(
        self, current: Winners, changes: Winners, stored: Standings, changed: Standings, edited: Mapping[str, Movie]
    ) -> Redo:
        """Each vote that is touched leaves the counts where it was, and enters them where it will be."""
        was_in = {user_id: self._segmenting.segments_of(standing) for user_id, standing in stored.items()}
        is_in = was_in | {user_id: self._segmenting.segments_of(standing) for user_id, standing in changed.items()}
        entering = {entry: version for entry, version in changes.items() if entry[1] == "votes"}
        leaving = {entry: version for entry, version in current.items() if entry in entering}
        moving = [partial(self.votes_of, user_id) for user_id in changed if is_in[user_id] != was_in.get(user_id, ())]
        for votes_of_user in side_by_side(self._tables.store, moving):
            leaving |= votes_of_user
            entering |= {entry: version for entry, version in votes_of_user.items() if entry not in entering}
        movie_ids = {movie_id for _, _, movie_id in entering}.union(edited)
        readers = read_histograms, read_index, read_movies, read_timelines
        reads = [partial(read, self._tables, movie_ids) for read in readers]
        histograms, ranked_as, movies, timelines = side_by_side(self._tables.store, reads)
        moves: dict[str, dict[int, tuple[int, int]]] = {movie_id: {} for movie_id in movie_ids}
        breakdowns = _excluded_changes(stored, changed)
        for versions, segments_by_user, change in (leaving, was_in, -1), (entering, is_in, +1):
            for (user_id, _, movie_id), version in versions.items():
                if (steps := version_steps(version)) is None:
                    continue
                if segments := segments_by_user.get(user_id):
                    breakdowns.add(segments, movie_id, steps, change)
                if segments != _ONLY_BANNED:
                    histograms[movie_id][steps] += change
                    own, day = moves[movie_id], version_time_ms(version) // DAY_MS
                    votes, total = own.get(day, (0, 0))
                    own[day] = votes + change, total + change * steps
        generation = self._tables.generation
        recounts = {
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
        return Redo(recounts, breakdowns.rows(self._tables), dict(changed))

    def _decode(self, records: Sequence[Record]) -> tuple[list[Logged], list[Quarantined]]:
        logged, quarantined, scale = [], [], self._tables.generation.scale
        for record in records:
            try:
                logged.append(decode_event(record.payload, record.logged_ms, scale))
            except InvalidEvent as fault:
                if not self._shard or subject_of(record.payload).type not in FOR_EVERY_SHARD:
                    place = record.partition, record.offset
                    quarantined.append(Quarantined(*place, fault.reason, str(fault), record.excerpt()))
        return logged, quarantined

    def _accounted_for(self, logged: Sequence[Logged]) -> int:
        return sum(not isinstance(one, _OF_STANDING) for one in logged) if self._shard else len(logged)

    def _apart_from_excluded(self, events: list[Event]) -> tuple[list[Event], Mapping[str, user_rows.Versions]]:
        """The events that are not excluded, and by user the latest ratings that are."""
        if not self._tables.generation.has_exclusions:
            return events, {}
        excluded, kept, ratings = Excluded(read_exclusions(self._tables)), [], defaultdict[str, dict[str, int]](dict)
        for event in events:
            if not excluded.covers(event.user_id, event.time_ms):
                kept.append(event)
            elif event.type is EventType.RATING:
                own, movie_id = ratings[event.user_id], self._sharding.counted_as(event.movie_id)
                own[movie_id] = max(event.version(self._tables.generation.scale), own.get(movie_id, 0))
        return kept, ratings

    def _changed_standings(
        self, events: Sequence[Ban | Profile], excluded: Mapping[str, user_rows.Versions], changes: Winners
    ) -> tuple[Standings, Standings]:
        """Those of these users and of the voters as they are stored, and those that will be different."""
        named = {*(event.user_id for event in events), *excluded}
        voters = () if self._are_voters_alike else (user_id for user_id, section, _ in changes if section == "votes")
        stored = self.standings_of({*named, *voters})
        if not (concerned := named.union(user_id for user_id, standing in stored.items() if standing.excluded)):
            return stored, {}
        entries: list[user_rows.Entry] = [(user_id, "votes", key) for user_id, own in excluded.items() for key in own]
        winners = user_rows.current_versions(self._tables[TableName.HISTORY], entries) if entries else {}
        counted = defaultdict[str, user_rows.Versions](dict)
        for (user_id, section, movie_id), version in (winners | changes).items():
            if section == "votes":
                counted[user_id][movie_id] = version
        told = {
            user_id: stored.get(user_id, NO_STANDING).with_excluded(excluded.get(user_id, {}), counted[user_id])
            for user_id in concerned
        }
        for event in events:
            told[event.user_id] = as_kept_by(self._shard, told[event.user_id].after(event), self._segmenting)
        return stored, {user_id: one for user_id, one in told.items() if one != stored.get(user_id, NO_STANDING)}

    def _winning_events(self, events: list[Event]) -> tuple[Winners, Winners, int]:
        """The versions that are stored, those that beat them, and how many events only repeat another."""
        scale, counted_as = self._tables.generation.scale, self._sharding.counted_as
        incoming = [((one.user_id, one.section, counted_as(one.movie_id)), one.version(scale)) for one in events]
        winners = dict(sorted(incoming, key=itemgetter(1)))  # of each entry, the highest comes last
        current = user_rows.current_versions(self._tables[TableName.HISTORY], winners)
        changes = {entry: version for entry, version in winners.items() if version > current.get(entry, -1)}
        return current, changes, len(events) - len(set(incoming).difference(current.items()))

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


def _excluded_changes(stored: Standings, changed: Standings) -> BreakdownChanges:
    breakdowns = BreakdownChanges()
    for user_id, standing in changed.items():
        before, after = stored.get(user_id, NO_STANDING).excluded.items(), standing.excluded.items()
        for ratings, change in (before - after, -1), (after - before, +1):
            for movie_id, version in ratings:
                breakdowns.add([EXCLUDED], movie_id, version_steps(version) or 0, change)
    return breakdowns


def _as_ranked(movie: Movie | None) -> Movie | None:
    if movie is None or not movie.is_ranked:
        return None
    return Movie(movie.movie_id, movie.title, movie.year, movie.genres, [], movie.imdb_id, movie.shares_imdb_id)
