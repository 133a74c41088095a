import numpy as np

from reelrank.features.abuse.loops import Day, MovieDays, following_exposure, narrowings
from tests.support.loops import loop_anomalies, simulate


def day_of(number, movies, users=100):
    """Every movie is shown equally often."""
    each = users * 20 // movies
    return Day(number, users, each * movies, movies * each * (each - 1))


def test_a_loop_is_flagged_and_neither_the_same_traffic_without_it_nor_a_real_hit():
    assert {found.evidence["pattern"] for found in loop_anomalies(*simulate(1, loop=True))} >= {"narrowing", "rise"}
    assert loop_anomalies(*simulate(1, loop=False)) == []
    assert loop_anomalies(*simulate(1, loop=False, hit=True)) == []


def test_narrowing_must_last_and_is_not_a_change_in_traffic():
    def spells(*breadths):
        return list(narrowings([day_of(*day) for day in enumerate(breadths)], 0.4))

    assert spells(200, 200, 50, 50, 200, 200) == []
    [spell] = spells(200, 150, 100, 50, 50, 50, 40)
    assert "from the equivalent of 222 movies on 1970-01-01 to 41 on 1970-01-07" in spell.message
    assert list(narrowings([day_of(n, 200, 5000 if n < 4 else 100) for n in range(9)], 0.4)) == []


def test_a_fall_counts_only_if_it_is_the_exposure_that_fell():
    days = [day_of(number, 200, 1000) for number in range(14)]

    def judge(*counts):
        return following_exposure("1", days, MovieDays(*(np.repeat(pair, 7) for pair in counts)), str)

    assert judge((500, 50), (110, 20), (100, 10)).evidence["pattern"] == "fall"
    assert judge((500, 50), (300, 20), (100, 10)) is None, "those who were not shown it stopped too"
    assert judge((500, 500), (110, 20), (100, 10)) is None
