from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from reelrank.data_prep.validate.check_ratings import check_ratings
from reelrank.domain.errors import InvalidEvent
from reelrank.domain.events import EventType, checked_event
from reelrank.domain.ids import MAX_ID_LENGTH
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.times import DAY_MS, parse_timestamp
from tests.data_prep.support import columns, read, votes, write

NOW_MS = 1_700_000_000_000
LAST_SECOND = (NOW_MS + DAY_MS) // 1000

ids = st.one_of(
    st.integers(0, 99).map(str),
    st.text("a0é \t\x00\x1f\x7f\x85\u00a0\u3000:", max_size=4),
    st.sampled_from([letter * length for letter in "7é" for length in (MAX_ID_LENGTH, MAX_ID_LENGTH + 1)]),
)
ratings = st.one_of(
    st.integers(-4, 44).map(lambda quarters: str(quarters / 4)),
    st.integers(0, 50).map(lambda tenths: str(tenths / 10)),
    st.sampled_from(["nan", "inf", "1e30", "4.0000001", " 4 ", "delete"]),
)
zones = st.sampled_from([None, UTC, timezone(timedelta(hours=-3, minutes=-30))])
times = st.one_of(
    st.sampled_from([-1, 0, LAST_SECOND, LAST_SECOND + 1]).map(str),
    st.integers(10**11, NOW_MS).map(lambda ms: str(ms / 1000)),  # a smaller one may stand for a day
    st.datetimes(datetime.fromisoformat("1960-01-01"), datetime.fromisoformat("2030-01-01"), timezones=zones).map(str),
)


def by_scalar_rules(scale, user, movie, rating, time):
    event_type, stars = (EventType.WITHDRAWAL, None) if rating == "delete" else (EventType.RATING, float(rating))
    time_ms = parse_timestamp(time)
    try:
        event = checked_event(event_type, user, movie, scale=scale, received_ms=NOW_MS, rating=stars, time_ms=time_ms)
    except InvalidEvent as error:
        return error.reason
    return event.user_id, event.movie_id, None if stars is None else scale.steps(stars), time_ms


@settings(max_examples=200)
@given(
    st.lists(st.tuples(ids, ids, ratings, times), min_size=1, max_size=8),
    st.sampled_from([HALF_STARS, Scale(0, 10, 1), Scale(0, 5, 0.1)]),
)
def test_the_batch_validator_agrees_with_the_rules_for_one_event(rows, scale):
    cells = dict(zip(["user_id", "movie_id", "rating", "timestamp"], zip(*rows, strict=True), strict=True))
    origin = {"position": range(len(rows)), "raw": [""] * len(rows), "fault": pa.nulls(len(rows), pa.string())}
    accepted, rejected, _ = check_ratings(pa.table(cells | origin), scale, NOW_MS, lambda: "dmy")
    outcomes = dict(zip(accepted["position"].to_pylist(), votes(accepted.to_pylist()), strict=True))
    outcomes |= columns(rejected.to_pylist(), "position", "reason")
    assert outcomes == {position: by_scalar_rules(scale, *row) for position, row in enumerate(rows)}


def test_movies_are_cleaned_or_rejected(tmp_path):
    lines = [
        "id,title,year,genre",
        '1,"Ame\u0301lie\u00a0 ",2001.0,"Romance, Comedy"',
        "2,Cosmos,n/a,(no genres listed)",
        "3,Up (2009),2010,",
        "4,,1999,Drama",
        "#N/A,Heat,1995,Crime",
        f"6,{'x' * 501},1995,Crime",
    ]
    accepted, rejected = read(write(tmp_path / "films.csv", "\n".join(lines)))
    assert columns(accepted, "title", "year", "genres") == [
        ("Amélie", 2001, ["Comedy", "Romance"]),
        ("Cosmos", None, []),
        ("Up", 2009, []),
    ]
    assert columns(rejected, "position", "reason") == [(5, "malformed"), (6, "bad_movie_id"), (7, "malformed")]


def test_links_survive_a_spreadsheet(tmp_path):
    lines = "movieId,imdbId,tmdbId\n1,114709.0,862.0\n2,https://www.imdb.com/title/tt0133093/,NaN\n3,10272386\n4,soon,5"
    accepted, rejected = read(write(tmp_path / "links.csv", lines))
    assert columns(accepted, "imdb_id", "tmdb_id") == [("tt0114709", "862"), ("tt0133093", None), ("tt10272386", None)]
    assert columns(rejected, "position", "subject") == [(5, "links")]


def test_a_movie_row_is_a_duplicate_only_if_it_changes_nothing(tmp_path):
    accepted, _ = read(write(tmp_path / "movies.csv", "movieId,title\n1,Up\n1,Up\n1,Down\n1,Up\n"))
    assert columns(accepted, "position", "title") == [(2, "Up"), (4, "Down"), (5, "Up")]


def test_a_typo_in_a_one_hot_column_costs_its_row(tmp_path):
    lines = "movieId,title,Drama,Note,War\n1,Ran,1,fine,1\n2,Up,0,,0\n3,M,x,old,0\n"
    accepted, [row] = read(write(tmp_path / "movie_genres.csv", lines))
    assert columns(accepted, "title", "genres") == [("Ran", ["Drama", "War"]), ("Up", [])]
    assert "Drama" in row["detail"]
