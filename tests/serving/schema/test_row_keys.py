from hypothesis import given, strategies

from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.schema.row_keys import key_parts, key_prefix, row_key, score_part
from tests.support.films import MOVIES

parts = strategies.text(":%3A25aé", max_size=8)
scores = strategies.integers(0, 100_000_000)


@given(strategies.lists(parts, min_size=1, max_size=4))
def test_any_parts_come_back_from_their_key(texts):
    assert key_parts(row_key(*texts)) == texts


@given(parts, parts, parts)
def test_a_prefix_matches_only_its_own_first_part(first, other, rest):
    assert row_key(other, rest).startswith(key_prefix(first)) == (other == first)


@given(scores, scores, parts, parts)
def test_keys_sort_as_their_scores_do(low, high, one_id, another_id):
    if low // 10_000 < high // 10_000:
        assert row_key("G", score_part(low), one_id) < row_key("G", score_part(high), another_id)


def test_ranking_keys_read_as_genre_average_and_imdb_id(site):
    generation = site.publish(MOVIES, [("u", "2", 4.5, 1), ("v", "2", 4.0, 1), ("u", "3", 1.0, 1)])
    assert [key for key, _ in Tables(site.store, generation)[TableName.RANKINGS].scan()] == [
        b"ALL:::001.00:::tt0116191~3",
        b"ALL:::004.25:::tt0133093",
        b"Action:::004.25:::tt0133093",
        b"Comedy:::001.00:::tt0116191~3",
    ]
