import pytest
from hypothesis import given

from reelrank.domain.errors import InvalidValue
from reelrank.domain.ids import parse_imdb_id
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.times import format_timestamp, parse_timestamp
from reelrank.domain.votes import version_steps, version_time_ms, vote_version
from tests.support.films import vote_lists
from tests.support.site import winning_votes


@given(vote_lists)
def test_the_greatest_mark_is_the_latest_then_a_withdrawal_then_the_higher_rating(votes):
    for pair, (rating, time_ms) in winning_votes(votes).items():
        version = max(
            vote_version(t, r and HALF_STARS.steps(r)) for user, movie, r, t in votes if (user, movie) == pair
        )
        assert (version_steps(version), version_time_ms(version)) == (rating and HALF_STARS.steps(rating), time_ms)


@pytest.mark.parametrize(("text", "levels"), [("0.5:5:0.5", 10), ("0:10:1", 11), ("1:10:0.1", 91), ("0:100:1", 101)])
def test_every_rating_of_a_scale_has_its_own_step(text, levels):
    scale = Scale.parse(text)
    assert str(scale) == text
    assert [scale.steps(rating) for rating in scale.ratings] == list(range(levels))


@pytest.mark.parametrize("text", ["", "1:5", "a:b:c", "5:1:1", "-1:1:1", "1:5:0", "1:5:3", "0:100:0.5", "nan:5:1"])
def test_an_impossible_scale_is_refused(text):
    with pytest.raises(InvalidValue, match="scale"):
        Scale.parse(text)


@pytest.mark.parametrize(
    "value",
    [1514764800.123, "1514764800.123", "2018-01-01T00:00:00.1239", "2018-01-01t01:00:00.123+01:00"],
)
def test_times_keep_milliseconds_and_default_to_utc(value):
    assert format_timestamp(parse_timestamp(value)) == "2018-01-01T00:00:00.123Z"


@pytest.mark.parametrize("value", ["yesterday", "", "nan", float("inf")])
def test_an_unreadable_time_names_the_field(value):
    with pytest.raises(InvalidValue, match="timestamp"):
        parse_timestamp(value)


@pytest.mark.parametrize(
    ("text", "imdb_id"),
    [("98764", "tt0098764"), ("tt00098764", "tt0098764"), ("10272386", "tt10272386"), ("0", None), ("n/a", None)],
)
def test_imdb_ids_are_padded_to_seven_digits_and_no_further(text, imdb_id):
    assert parse_imdb_id(text) == imdb_id
