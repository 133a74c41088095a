from reelrank.serving.generation import VOTE_FLOORS, useful_floors


def test_a_floor_is_kept_if_it_leaves_out_enough_movies():
    floors = useful_floors([4] + [30] * 50 + [200] * 50)
    assert [floor for floor in floors["average"] if floor <= 300] == [100, 300]
    assert floors["weighted"][0] == 300


def test_a_site_without_votes_keeps_every_floor_for_the_stream_to_fill():
    assert useful_floors([]) == VOTE_FLOORS
