"""A home with the real log, store and live writer, whose batch is a few lines of plain Python instead of Spark."""

import struct
from collections import defaultdict
from functools import partial

from reelrank.app import open_runtime
from reelrank.domain.events import EventType, checked_event
from reelrank.domain.scale import HALF_STARS, MICRO
from reelrank.domain.times import now_ms
from reelrank.domain.votes import vote_version
from reelrank.eventlog.base import Position
from reelrank.serving.directory import Directory
from reelrank.serving.generation import Generation, TableName, Tables
from reelrank.serving.history import packed_rows
from reelrank.serving.rows import add_catalogue_rows, add_vote_rows, new_rows, placeholder
from reelrank.serving.writer import write_here

SHARDS = 2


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
        self.directory = Directory(self.store)

    def close(self):
        self.runtime.close()

    def stage(self, movies, votes=(), *, offsets=None, scale=HALF_STARS, generated=False, last_load=0, **facts):
        """A ready generation of `votes`, which stand for master data with the log archived up to `offsets`."""
        extent = self.log.extent()
        generation = Generation(
            id=self.directory.create_generation(),
            built_ms=now_ms(),
            archived=Position(extent.log_id, extent.start if offsets is None else offsets),
            last_load=last_load,
            scale=scale,
            prior_votes=self.settings.prior_votes,
            prior_mean_micro=round(0.7 * scale.maximum * MICRO),
            genres=sorted({genre for movie in movies for genre in movie.genres}),
            has_catalogue=bool(movies),
            has_generated_ratings=generated,
            erased_ms=self.runtime.master.erased.read().latest_ms(),
            **{"shards": self.settings.shards or SHARDS, "first_step": 1} | facts,
        )
        movies = movies or [placeholder(movie) for _, movie, rating, _ in votes if rating is not None]
        catalogue = {movie.movie_id: movie for movie in movies}
        rows = new_rows()
        for movie in movies:
            add_catalogue_rows(rows, movie)
        for movie_id, histogram in histograms_of(votes, scale).items():
            add_vote_rows(rows, movie_id, catalogue.get(movie_id), histogram, generation)
        versions = defaultdict(dict)
        for (user, movie), (rating, time_ms) in winning_votes(votes).items():
            versions[user][movie] = vote_version(time_ms, None if rating is None else scale.steps(rating))
        for user, own in versions.items():
            packed = struct.pack(f"<{len(own)}q", *own.values())
            rows[TableName.HISTORY].update(packed_rows(user, "votes", "\n".join(own).encode(), packed))
        for name, values in rows.items():
            Tables(self.store, generation)[name].put(values)
        self.directory.mark_ready(generation)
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
        """Those that a batch and a stream must agree on, byte for byte."""
        tables = Tables(self.store, generation)
        return {name: dict(tables[name].scan()) for name in set(TableName) - {TableName.HISTORY, TableName.STATE}}
