"""A home with the real log, store and live writer, whose batch is a few lines of plain Python instead of Spark."""

import struct
from collections import defaultdict
from datetime import UTC, datetime
from functools import partial

from reelrank.app import open_runtime
from reelrank.domain.events import EventType, checked_event
from reelrank.domain.scale import HALF_STARS, MICRO
from reelrank.domain.scores import Prior, scores_of
from reelrank.domain.standing import Segmenting
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.eventlog.base import Position
from reelrank.serving.schema.generation import Generation, TableName, Tables, save_aliases
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.schema.movie_rows import (
    ALL_GENRES,
    add_catalogue_rows,
    add_ranking_keys,
    add_vote_rows,
    key_scores,
    new_rows,
)
from reelrank.serving.schema.standings import STANDINGS_PREFIX, standing_rows
from reelrank.serving.schema.timelines import RECENT_DAYS
from reelrank.serving.schema.user_rows import merge_rows, packed_rows, scan_users
from reelrank.serving.write.writer import write_here
from tests.support import reference

SHARDS = 2
YEAR = datetime.now(UTC).year


def winning_votes(votes):
    """Invariant 1, spelled out. Votes are (user, movie, rating or None for a withdrawal, time_ms)."""
    latest = {}
    for user, movie, rating, time_ms in sorted(votes, key=lambda vote: (vote[3], vote[2] is None, vote[2] or 0)):
        latest[user, movie] = rating, time_ms
    return latest


def histograms_of(votes, scale=HALF_STARS):
    histograms = defaultdict(lambda: [0] * scale.levels)
    for (_, movie), (rating, _) in winning_votes(votes).items():
        if rating is not None:
            histograms[movie][scale.ratings.index(rating)] += 1
    return dict(histograms)


def vote_event(user, movie, rating, time_ms=None, scale=HALF_STARS):
    event_type = EventType.WITHDRAWAL if rating is None else EventType.RATING
    return checked_event(event_type, user, movie, scale=scale, received_ms=now_ms(), rating=rating, time_ms=time_ms)


class Site:
    def __init__(self, settings, store=None, log=None):
        self.settings = settings
        self.runtime = runtime = open_runtime(settings)
        runtime.store, runtime.log = store or runtime.store, log or runtime.log
        self.store, self.log, self.writer, self.queries = runtime.store, runtime.log, runtime.writer, runtime.queries
        self.generations = Generations(self.store)

    def close(self):
        self.runtime.close()

    def stage(
        self, movies, votes=(), *, events=(), aliases=None, offsets=None, scale=HALF_STARS, generated=False, **facts
    ):
        """A ready generation of `votes` and `events`: master data, with the log archived up to `offsets`."""
        extent, aliases = self.log.extent(), aliases or {}
        loaded_ms = facts.pop("loaded_ms", None)  # if the movies are to look as if a file had brought them
        facts.setdefault("first_day", now_ms() // DAY_MS - RECENT_DAYS)
        segmenting = Segmenting(tuple(facts.pop("segments", self.settings.segments)), YEAR)
        events = [*(vote_event(*vote, scale=scale) for vote in votes), *events]
        bans, histories = reference.ban_versions(events), reference.histories(events, aliases, scale)
        generation = Generation(
            id=self.generations.create_generation(),
            built_ms=now_ms(),
            archived=Position(extent.log_id, extent.start if offsets is None else offsets),
            has_aliases=bool(aliases),
            segmenting=segmenting,
            has_bans=bool(bans),
            scale=scale,
            prior=Prior(self.settings.prior_votes, round(0.7 * scale.maximum * MICRO)),
            has_catalogue=bool(movies),
            has_generated_ratings=generated,
            erased_ms=self.runtime.master.erased.read().latest_ms(),
            **{"shards": self.settings.shards or SHARDS, "last_load": 0} | facts,
        )
        states, rows = reference.movie_states(movies, events, loaded_ms), new_rows()
        for state in states.values():
            add_catalogue_rows(rows, state)
        for movie_id, histogram in reference.histograms(histories, bans, scale).items():
            movie, scores = states.get(movie_id), scores_of(histogram, scale, generation.prior)
            add_vote_rows(rows, movie_id, movie, histogram, scores)
            for genre in (ALL_GENRES, *movie.genres) if movie and movie.is_listed and movie.type == "movie" else ():
                add_ranking_keys(rows, [genre], movie, key_scores(scores))
        rows[TableName.TIMELINES].update(reference.timeline_rows(histories, bans, generation.first_day))
        for (user, section), own in histories.items():
            packed = struct.pack(f"<{len(own)}q", *own.values())
            rows[TableName.HISTORY].update(packed_rows(user, section, "\n".join(own).encode(), packed))
        profiles = reference.profiles(events)
        rows[TableName.BREAKDOWNS].update(reference.breakdown_rows(histories, profiles, bans, segmenting, scale))
        for shard in range(generation.shards):
            own = standing_rows(reference.standings(profiles, bans, segmenting.fields, shard), shard)
            rows[TableName.STATE].update({key: row for key, row in own.items() if row})
        save_aliases(Tables(self.store, generation), aliases)
        for name, values in rows.items():
            Tables(self.store, generation)[name].put(values)
        self.generations.mark_ready(generation)
        return generation

    def publish(self, movies, votes=(), **options):
        generation = self.stage(movies, votes, **options)
        self.writer.promote(generation)
        return generation

    def send(self, *votes):
        self.log.send([vote_event(*vote) for vote in votes])

    def drain(self):
        """What the speed job does, without Spark."""
        extent = self.log.extent()
        self.writer.catch_up(extent.log_id, extent.end)

    def micro_batch(self, start, end):
        """Any stretch of the log: one that was applied already, the next one, or one beyond a gap."""
        records = [record for chunk in self.log.read(start, end) for record in chunk]
        self.writer.apply(self.log.extent().log_id, start, partial(write_here, records))

    def rows(self, generation):
        """Those that a batch and a stream must agree on: byte for byte, apart from how histories are packed."""
        tables = Tables(self.store, generation)
        rows = {name: dict(tables[name].scan()) for name in set(TableName) - {TableName.HISTORY, TableName.STATE}}
        histories = {owner: merge_rows(own) for owner, own in scan_users(tables[TableName.HISTORY])}
        standings = dict(tables[TableName.STATE].scan(STANDINGS_PREFIX))
        return rows | {TableName.HISTORY: histories, TableName.STATE: standings}
