import random

import pytest

from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.times import DAY_MS
from tests.data_prep.support import REAL_DATA, needs_real_data
from tests.support.attacks import HOUR_MS, STYLES, History, ordinary_votes, read_history, score, usual_steps

HISTORY = History(ordinary_votes(random.Random(1)), HALF_STARS)
MIDWAY_MS = HISTORY.first_ms + 200 * DAY_MS


def attack(movie="7", accounts=30, start_ms=MIDWAY_MS, length_ms=DAY_MS, style="bare", is_up=False, seed=0):
    return HISTORY.attack(random.Random(seed), STYLES[style], movie, accounts, start_ms, length_ms, is_up=is_up)


def accounts_of(votes):
    return sorted({user for user, *_ in votes})


@pytest.mark.parametrize("style", STYLES)
def test_attacks_are_flagged_with_their_accounts(style):
    flagged, precision, recall, _ = score(HISTORY, STYLES[style], attacks=5, seed=2)
    assert (flagged, precision > 0.95, recall > 0.95) == (1, True, True)


def test_an_anomaly_gives_its_evidence_and_its_window_takes_in_the_padding_of_new_accounts():
    votes = attack(style="random padding, after")
    [anomaly] = HISTORY.anomalies(votes)
    assert (anomaly.kind, anomaly.movie_id, sorted(anomaly.votes)) == ("review_bombing", "7", accounts_of(votes))
    assert all(anomaly.start_ms <= time_ms <= anomaly.end_ms for *_, time_ms in votes)
    assert (anomaly.evidence["mean_rating"], anomaly.evidence["new_accounts"]) == (0.5, 30)
    assert "30 accounts" in anomaly.message


def test_an_old_account_that_happens_to_agree_is_not_named():
    votes = attack()
    [anomaly] = HISTORY.anomalies([*votes, ("regular", "7", 0, MIDWAY_MS + 12 * HOUR_MS), ("regular", "8", 5, 0)])
    assert sorted(anomaly.votes) == accounts_of(votes)


def test_a_large_attack_hides_neither_a_small_one_nor_a_second_target():
    large, small = attack(accounts=200), attack(accounts=20, start_ms=MIDWAY_MS + 50 * DAY_MS, seed=1)
    rival = [(user, "8", 9, time_ms) for user, _, _, time_ms in large]
    found = {(found.kind, found.movie_id, len(found.votes)) for found in HISTORY.anomalies(large + small + rival)}
    assert found == {("review_bombing", "7", 200), ("review_bombing", "7", 20), ("boosting", "8", 200)}


@pytest.mark.parametrize("mean", [2, 6, 8.5])
def test_a_premiere_is_no_attack_but_one_can_be_bombed(mean):
    rng = random.Random(mean)
    premiere = [
        (f"fan{n}", "new", usual_steps(rng, mean), MIDWAY_MS + int(rng.expovariate(1 / DAY_MS))) for n in range(600)
    ]
    assert HISTORY.anomalies(premiere) == []
    bombs = attack("new", 100, MIDWAY_MS + DAY_MS, HOUR_MS)
    assert [anomaly.kind for anomaly in HISTORY.anomalies(premiere + bombs)] == ["review_bombing"]


def test_a_premieres_first_fans_get_the_benefit_of_the_doubt_but_new_accounts_do_not():
    previews = [(f"critic{n}", "new", 3 + n % 4, MIDWAY_MS - n * 6 * HOUR_MS) for n in range(1, 20)]
    fans = [(f"u{n}", "new", 7 + n % 3, MIDWAY_MS + n * 600_000) for n in range(60)]
    assert HISTORY.anomalies(previews + fans) == []
    assert len(HISTORY.anomalies(previews + [(f"new {user}", *vote) for user, *vote in fans])) == 1


def test_ordinary_votes_a_revival_and_one_users_long_evening_are_no_attack():
    rng = random.Random(3)
    revival = [(f"fan{n}", "7", rng.choice(HISTORY.movies["7"])[1], MIDWAY_MS + n * 600_000) for n in range(300)]
    evening = [("keen", str(movie), 9, MIDWAY_MS + movie * 20_000) for movie in range(500)]
    assert HISTORY.anomalies() == HISTORY.anomalies(revival) == HISTORY.anomalies(evening) == []


@pytest.mark.parametrize("scale", [Scale(0, 1, 1), Scale(1, 5, 1), Scale(0, 100, 1)], ids=str)
def test_any_scale_and_votes_all_at_one_instant(scale):
    rng = random.Random(4)
    honest = [(f"u{n}", "1", rng.randrange(scale.levels), n * DAY_MS) for n in range(100)]
    [anomaly] = History(honest, scale).anomalies([(f"bot{n}", "1", 0, 50 * DAY_MS + 12 * HOUR_MS) for n in range(40)])
    assert len(anomaly.votes) == 40


@needs_real_data
@pytest.mark.parametrize("name", ["ml-latest-small", "movietweetings-100k"])
def test_the_public_data_sets(name):
    history = read_history(REAL_DATA / name)
    assert len(history.anomalies()) <= 5
    flagged, precision, *_ = score(history, STYLES["near-extreme"], attacks=20, seed=0)
    assert min(flagged, precision) >= 0.9
