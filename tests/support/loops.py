"""A made-up site whose visitors watch some of what they are shown, and some of what they find themselves."""

from collections import Counter

import numpy as np

from reelrank.domain.times import DAY_MS
from reelrank.features.abuse.loops import Day, MovieDays, following_exposure, narrowings
from reelrank.features.recommend.impressions.log import Impression

FIRST_DAY = 19_000


def simulate(seed, *, loop, hit=False, days=20, users=150, movies=200):
    """Impressions, and watches as (user, movie, time_ms).

    With `loop`, lists favour what was watched lately, lists' own doing included. With `hit`, everyone comes to love
    movie 0 halfway through, and it is shown more too.
    """
    rng = np.random.default_rng(seed)
    appeal = rng.uniform(0.5, 1.5, movies)
    weights, impressions, watches = appeal.copy(), [], []
    for day in range(days):
        if hit and day == days // 2:
            appeal[0], weights[0] = 6, 8
        watched = np.zeros(movies)
        for number in range(users):
            user, time_ms = f"v{day}-{number}", (FIRST_DAY + day) * DAY_MS + int(rng.integers(DAY_MS // 2))
            shown = rng.choice(movies, 10, replace=False, p=weights / weights.sum())
            impressions.append(Impression(user, time_ms, "model", [str(movie) for movie in shown]))
            found = rng.choice(movies, p=appeal / appeal.sum())
            for movie in {*shown[rng.random(10) < 0.15 * appeal[shown]], found}:
                watches.append((user, str(movie), time_ms + 60_000))
                watched[movie] += 1
        if loop:
            weights = 0.7 * weights / weights.sum() + 0.3 * watched**2 / (watched**2).sum()
    return impressions, watches


def loop_anomalies(impressions, watches):
    """The detectors on counts made in plain Python. Each visitor comes once."""
    shown = {(one.user_id, movie): one.time_ms // DAY_MS for one in impressions for movie in one.movie_ids}
    exposures = Counter((movie, day) for (_, movie), day in shown.items())
    uptake = Counter((movie, time_ms // DAY_MS) for _, movie, time_ms in watches)
    led = Counter((movie, time_ms // DAY_MS) for user, movie, time_ms in watches if (user, movie) in shown)
    days = []
    for number, users in sorted(Counter(one.time_ms // DAY_MS for one in impressions).items()):
        counts = [count for (_, day), count in exposures.items() if day == number]
        days.append(Day(number, users, sum(counts), sum(count * (count - 1) for count in counts)))
    found = list(narrowings(days, 0.4))
    for movie in sorted({movie for movie, _ in exposures}):
        series = (np.array([counts[movie, day.number] for day in days]) for counts in (exposures, uptake, led))
        found.append(following_exposure(movie, days, MovieDays(*series), str))
    return [anomaly for anomaly in found if anomaly]
