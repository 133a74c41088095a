import pytest

from reelrank.app import create_app
from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import DAY_MS, now_ms, parse_timestamp
from reelrank.features.charts.periods import chart
from reelrank.serving.schema.timelines import Timeline
from tests.webapp.helpers import words

MOVIES = [
    Movie("classic", "Classic", 1950),
    Movie("riser", "Riser", 2020, release_date="2020-03-01"),
    Movie("obscure", "Obscure", 2020, release_date="2020-11-05"),
    Movie("undated", "Undated"),
]


@pytest.fixture
def client(site):
    return create_app(site.settings).test_client()


def ranked(client, query):
    return [row["movie_id"] for row in client.get(f"/api/rankings?{query}").json["results"]]


def test_a_rise_beats_steady_fame_and_a_few_votes(site, client):
    steady = [(f"{day} {user}", "classic", 5.0, now_ms() - day * DAY_MS) for day in range(60) for user in range(5)]
    site.publish(MOVIES, steady)
    site.send(*((str(user), movie, 3.0) for movie, count in (("riser", 12), ("obscure", 3)) for user in range(count)))
    site.drain()
    assert ranked(client, "by=trending") == ["riser", "classic", "obscure"]
    assert ranked(client, "by=votes&days=7") == ["classic", "riser", "obscure"]
    assert "Riser 2020 1.20 trend, 12 votes" in words(client.get("/movie_ratings"))


def test_the_newest_go_by_date_and_need_no_votes_if_asked_so(site, client):
    site.publish(MOVIES, [("u", movie, 3.0, 1) for movie in ("classic", "riser", "undated")])
    assert ranked(client, "by=newest") == ["riser", "classic"]
    assert ranked(client, "by=newest&min_votes=0") == ["obscure", "riser", "classic"]


def test_a_vote_leaves_its_month_when_it_is_changed_or_withdrawn(site, client):
    may, june = parse_timestamp("2020-05-31T23:59:59Z"), parse_timestamp("2020-06-01T00:00:00Z")
    site.publish(MOVIES, [(user, "riser", 2.0, may) for user in "abc"])
    site.send(("a", "riser", 4.5, june), ("b", "riser", None, june))
    site.drain()
    assert client.get("/api/movies/riser/timeline").json["results"] == [
        {"month": "2020-05", "count": 1, "average": 2.0},
        {"month": "2020-06", "count": 1, "average": 4.5},
    ]
    assert "Jun 2020 1 4.50 May 2020 1 2.00" in words(client.get("/movie_ratings?movie_id=riser"))
    assert client.get("/api/movies/unknown/timeline").status_code == 404


def test_a_long_history_is_drawn_by_year_with_its_gaps():
    months = Timeline().moved({10: (1, 9), 40: (1, 7), 365 * 5: (2, 0)}, first_day=0).months
    drawn = chart(months, HALF_STARS)
    assert [(bar.label, bar.votes, bar.x) for bar in drawn.bars] == [("1970", 2, 2), ("1974", 2, 82)]
    assert drawn.line == "10.0,11.11 70.0,11.11 90.0,55.56 90.0,55.56"  # 4.5 until 1973, and then 2.5
