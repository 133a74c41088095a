from reelrank.serving.generation import VOTE_THRESHOLDS, useful_thresholds


def test_a_floor_is_kept_if_it_leaves_out_enough_movies():
    thresholds = useful_thresholds([4] + [30] * 50 + [200] * 50)
    assert [threshold for threshold in thresholds["average"] if threshold <= 300] == [100, 300]
    assert thresholds["weighted"][0] == 300


def test_a_site_without_votes_keeps_every_floor_for_the_stream_to_fill():
    assert useful_thresholds([]) == VOTE_THRESHOLDS
