import pytest

from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.validate.scales import rescaled_steps
from reelrank.domain.errors import ReelrankError
from reelrank.domain.scale import HALF_STARS, Scale
from tests.data_prep.support import HEADER, SAMPLES, counts, run, stored, write

TEN = Scale(0, 10, 1)


def table(tmp_path, ratings):
    return write(tmp_path / "table.csv", HEADER + "".join(f"{n},1,{stars},100\n" for n, stars in enumerate(ratings)))


@pytest.mark.parametrize(
    ("home", "source"),
    [
        (HALF_STARS, "usage"),
        (HALF_STARS, "request-log"),
        (HALF_STARS, [1, 2, 3, 4, 5, 5, 6, 7, 8, 10]),
        (HALF_STARS, [3, 4, 5, 7, 9]),
        (HALF_STARS, [0, 1, 2, 3, 4, 5] * 5),
        (None, [1, 2, 3, 4, 5, 5, 6, 7, 8, 10]),
        (TEN, "movielens-csv"),
        (TEN, "movielens-1m"),
        (TEN, [1, 2, 3, 4, 5]),
        (Scale(0, 5, 1), [1, 2, 3, 4, 5, 2.5, 3.5]),
    ],
)
def test_another_scale_is_refused_whole(master, tmp_path, home, source):
    if home:
        master.settle_scale(home)
    with pytest.raises(ReelrankError, match=r"scale.*--rescale" if home else "--scale 1:10:1"):
        ingest(master, [SAMPLES / source if isinstance(source, str) else table(tmp_path, source)])
    assert master.manifest().loads == []


@pytest.mark.parametrize(
    ("home", "ratings", "stated", "rejected"),
    [
        (HALF_STARS, [1, 2, 3, 4, 5], Scale(1, 5, 1), 0),
        (HALF_STARS, [4] * 6 + [99] * 4, None, 4),
        (HALF_STARS, [4] * 100 + [6, 7, 8], None, 3),
        (TEN, [1, 2, 3, 4, 5], TEN, 0),
        (TEN, [2, 4], None, 0),
        (TEN, [1, 2, 3, 4, 9], None, 0),
    ],
)
def test_what_fits_is_stored_unchanged_and_strays_are_rejected(master, tmp_path, home, ratings, stated, rejected):
    master.settle_scale(home)
    assert counts(ingest(master, [table(tmp_path, ratings)], ReadOptions(scale=stated)))[3] == rejected
    kept = ratings[: len(ratings) - rejected]
    assert sorted(home.ratings[row["steps"]] for row in stored(master, "events")) == kept


def test_rescale_converts_from_the_formats_scale_or_the_stated_one(master, tmp_path):
    master.settle_scale(HALF_STARS)
    assert "5 accepted" in run(master, SAMPLES / "usage", "--rescale").stdout
    assert "1 rejected" in run(master, table(tmp_path, [20, 100, 4.5]), "--rescale", "--scale", "0:100:1").stdout
    assert sorted(HALF_STARS.ratings[row["steps"]] for row in stored(master, "events")) == [1, 1.5, 3, 3.5, 4, 5, 5]
    assert '"4.5 (not on 0:100:1)"' in stored(master, "quarantine")[-1]["cells"]


def test_the_formula():
    assert rescaled_steps(TEN, HALF_STARS).tolist() == [0, *range(10)]
    assert rescaled_steps(HALF_STARS, TEN).tolist() == list(range(1, 11))
    assert rescaled_steps(TEN, Scale(1, 5, 1)).tolist() == [0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
