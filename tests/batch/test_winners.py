import random

import pytest

from reelrank.batch.serving_rows import user_packs
from reelrank.batch.winners import EventFiles, Winners
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.votes import Excluded, Exclusion, vote_version
from reelrank.serving.history import merge_rows, packed_rows
from reelrank.warehouse import spill
from tests.support.loading import load
from tests.support.site import winning_votes


@pytest.mark.parametrize("piece_rows", [20, 1000])
@pytest.mark.parametrize("excluded_users", [0, 5, 20])
def test_each_user_is_packed_once_with_their_winning_votes(master, monkeypatch, piece_rows, excluded_users):
    rng, ratings = random.Random(3), [None, *HALF_STARS.ratings]
    votes = [
        (f"é{rng.randrange(20)}", str(rng.randrange(12)), rng.choice(ratings), rng.randrange(9)) for _ in range(300)
    ]
    for start in range(3):
        load(master, votes=votes[start::3])
    exclusions = [Exclusion(f"é{user}", *window) for user in range(excluded_users) for window in [(2, 4), (4, 8)]]
    monkeypatch.setattr(spill, "PIECE_ROWS", piece_rows)

    files = EventFiles(master.storage, master.manifest())
    pieces = [piece for bucket in range(files.buckets) for piece in files.pieces(bucket)]
    found = filter(None, (Winners.of(piece, exclusions, {}) for piece in pieces))
    packs = [pack for winners in found for pack in user_packs(winners.histories())]
    packed = {(pack[0], movie): version for pack in packs for movie, version in merge_rows(packed_rows(*pack)).items()}

    counted = [vote for vote in votes if not Excluded(exclusions).covers(vote[0], vote[3])]
    assert packed == {
        pair: vote_version(time_ms, rating and HALF_STARS.steps(rating))
        for pair, (rating, time_ms) in winning_votes(counted).items()
    }
    assert sorted(pack[:2] for pack in packs) == sorted({(vote[0], "votes") for vote in counted})
    assert (len(pieces) > files.buckets) == (piece_rows < len(votes))
