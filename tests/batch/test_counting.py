import random
from collections import Counter
from datetime import date, timedelta

import pytest

from reelrank.batch.counting import count_votes, votes_by_movie
from reelrank.batch.winners import EventFiles, Winners
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import DAY_MS
from tests.support.loading import load
from tests.support.site import winning_votes

EPOCH, FIRST_DAY = date(1970, 1, 1), 20_000  # in the middle of a month


@pytest.mark.parametrize("banned_users", [0, 5, 20])
def test_each_winning_vote_counts_once_by_its_rating_and_once_by_its_month_or_day(master, banned_users):
    rng, ratings = random.Random(5), [None, *HALF_STARS.ratings]
    days = [0, 30, 31, *range(FIRST_DAY - 40, FIRST_DAY + 40), FIRST_DAY - 1, FIRST_DAY]
    times = [day * DAY_MS + within for day in days for within in (0, DAY_MS - 1)]
    votes = [(f"é{rng.randrange(20)}", str(rng.randrange(30)), rng.choice(ratings), time) for time in times * 3]
    load(master, votes=votes)
    banned = {f"é{user}" for user in range(banned_users)}

    files = EventFiles(master.storage, master.manifest())
    pieces = [piece for bucket in range(files.buckets) for piece in files.pieces(bucket)]
    counts = count_votes([votes_by_movie(Winners.of(piece, [], {}), banned) for piece in pieces], FIRST_DAY)

    numbers, totals = Counter(), Counter()
    for (user_id, movie_id), (rating, time_ms) in winning_votes(votes).items():
        if rating and user_id not in banned:
            steps, day = HALF_STARS.steps(rating), EPOCH + timedelta(time_ms // DAY_MS)
            period = day.replace(day=1), day if time_ms >= FIRST_DAY * DAY_MS else None
            for group in (movie_id, steps, None, None), (movie_id, None, *period):
                numbers[group] += 1
                totals[group] += steps
    expected = Counter((*group, numbers[group], totals[group]) for group in numbers)
    assert Counter(tuple(row.values()) for row in counts.to_pylist()) == expected
