"""Made-up attacks, and the detectors run over votes in memory. A vote is (user, movie, steps, time_ms)."""

import random
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from reelrank.app import load_settings, open_runtime
from reelrank.data_prep.load.ingest import ingest
from reelrank.domain.times import DAY_MS
from reelrank.features.abuse.attacks import Account, ObservedBurst, attack_anomalies
from reelrank.features.abuse.bursts import SiteNormal, find_bursts
from tests.data_prep.support import stored

HOUR_MS = 3_600_000


class Style(NamedTuple):
    levels: int = 1  # at the end of the scale, that its votes are spread over
    waves: int = 0  # 0 spreads them evenly
    padding: str | None = None  # `popular` or `random` movies at their usual ratings, or at a `flat` one
    padded_days: tuple[float, float] = (-0.02, 0.02)  # around an account's vote
    existing_accounts: bool = False


STYLES = {
    "bare": Style(),
    "in waves": Style(waves=4),
    "near-extreme": Style(levels=2),
    "mild": Style(levels=3),
    "popular padding": Style(padding="popular"),
    "random padding, after": Style(padding="random", padded_days=(0, 2)),
    "flat padding": Style(levels=2, padding="flat"),
    "aged accounts": Style(levels=2, padding="popular", padded_days=(-120, -10)),
    "existing accounts": Style(existing_accounts=True),
}


class History:
    def __init__(self, votes, scale):
        self.scale = scale
        self.movies, self.times = defaultdict(list), defaultdict(list)
        for user, movie, steps, time_ms in votes:
            self.movies[movie].append((user, steps, time_ms))
            self.times[user].append(time_ms)
        self.targets = [movie for movie, cast in self.movies.items() if 20 <= len(cast) <= 200]
        self.popular = sorted(self.movies, key=lambda movie: -len(self.movies[movie]))
        self.first_ms, self.last_ms = min(vote[3] for vote in votes), max(vote[3] for vote in votes)
        histogram = np.bincount([vote[2] for vote in votes], minlength=scale.levels)
        self.site = SiteNormal(histogram.tolist(), self.last_ms - self.first_ms)

    def anomalies(self, added=()):
        """On the movies of `added`, or on all if there is none."""
        movies, times = defaultdict(list), defaultdict(list)
        for user, movie, steps, time_ms in added:
            movies[movie].append((user, steps, time_ms))
            times[user].append(time_ms)
        seen = []
        for movie in list(movies or self.movies):
            users, steps, at = map(np.array, zip(*self.movies.get(movie, []), *movies[movie], strict=True))
            for burst in find_bursts(at, steps, np.bincount(steps, minlength=self.scale.levels), self.site, 12):
                within = burst.holds(at, steps)
                voted = dict(zip(users[within].tolist(), at[within].tolist(), strict=True))
                lives = {user: self.times.get(user, []) + times[user] for user in voted}
                accounts = [Account(user, voted[user], min(on), max(on)) for user, on in lives.items()]
                seen.append(ObservedBurst(movie, burst, accounts))
        return attack_anomalies(seen, self.scale, str)

    def attack(self, rng, style, movie, accounts, start_ms, length_ms, *, is_up):
        if style.existing_accounts:
            users = rng.sample(sorted(self.times.keys() - {vote[0] for vote in self.movies[movie]}), accounts)
        else:
            users = [f"{rng.getrandbits(40):x}" for _ in range(accounts)]
        waves = [rng.uniform(0, 0.97) for _ in range(style.waves)]
        votes = []
        for user in users:
            time_ms = start_ms + int(length_ms * (rng.choice(waves) + rng.uniform(0, 0.03) if waves else rng.random()))
            inward = rng.randrange(style.levels)
            votes.append((user, movie, self.scale.levels - 1 - inward if is_up else inward, time_ms))
            votes += [(user, *vote) for vote in self._padding(rng, style, time_ms) if vote[0] != movie]
        return votes

    def random_attack(self, rng, style):
        """On a movie with 20 to 200 ratings, by 20 to 200 accounts, over an hour to three days. Returns both."""
        movie = rng.choice(self.targets)
        start_ms = rng.choice(
            [rng.choice(self.movies[movie])[2], rng.randint(self.first_ms, self.last_ms + 30 * DAY_MS)]
        )
        accounts, length_ms = round(20 * 10 ** rng.random()), rng.choice([1, 6, 24, 72]) * HOUR_MS
        return movie, self.attack(rng, style, movie, accounts, start_ms, length_ms, is_up=rng.random() < 0.5)

    def _padding(self, rng, style, time_ms):
        if style.padding:
            for movie in rng.sample(self.popular if style.padding == "random" else self.popular[:40], 15):
                flat = round(0.75 * (self.scale.levels - 1))
                steps = flat if style.padding == "flat" else rng.choice(self.movies[movie])[1]
                yield movie, steps, time_ms + int(rng.uniform(*style.padded_days) * DAY_MS)


def ordinary_votes(rng, movies=50, users=300, days=400, first_ms=1_500_000_000_000):
    """On half stars. Each user rates a fifth of the movies."""
    means = [rng.uniform(4, 7) for _ in range(movies)]
    return [
        (f"u{user}", str(movie), usual_steps(rng, means[movie]), first_ms + rng.randrange(days * DAY_MS))
        for user in range(users)
        for movie in rng.sample(range(movies), movies // 5)
    ]


def usual_steps(rng, mean):
    return min(9, max(0, round(rng.gauss(mean, 1.7))))


def rated(votes, scale):
    return [(user, movie, scale.ratings[steps], time_ms) for user, movie, steps, time_ms in votes]


def read_history(path):
    with TemporaryDirectory() as home, open_runtime(load_settings(home=Path(home), warehouse=None)) as runtime:
        ingest(master := runtime.master, [path])
        events = sorted(stored(master, "events"), key=lambda event: (event["time_ms"], event["position"]))
        latest = {(event["user_id"], event["movie_id"]): (event["steps"], event["time_ms"]) for event in events}
        return History([(*key, *vote) for key, vote in latest.items() if vote[0] is not None], master.manifest().scale)


def score(history, style, attacks, seed):
    """The share flagged, precision and recall on their accounts, and new alerts on other movies for each attack."""
    rng, already = random.Random(seed), {anomaly.movie_id for anomaly in history.anomalies()}
    flagged = named = right = guilty = strays = 0
    for _ in range(attacks):
        movie, votes = history.random_attack(rng, style)
        attackers, found = {vote[0] for vote in votes}, history.anomalies(votes)
        on_target = [anomaly for anomaly in found if anomaly.movie_id == movie and attackers & {*anomaly.votes}]
        strays += sum(anomaly.movie_id not in {movie, *already} for anomaly in found)
        if accounts := {user for anomaly in on_target for user in anomaly.votes}:
            flagged, named, guilty = flagged + 1, named + len(accounts), guilty + len(attackers)
            right += len(accounts & attackers)
    return flagged / attacks, right / max(named, 1), right / max(guilty, 1), strays / attacks
