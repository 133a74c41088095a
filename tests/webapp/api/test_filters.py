import pytest

from reelrank.domain.events import Edit
from reelrank.domain.movies import Movie
from reelrank.serving import rankings
from reelrank.serving.schema.generation import TableName

MOVIES = [
    Movie("film", "Star Film", 1999, ["War"], attributes={"age": 6, "shops": ["DE"]}),
    Movie("grim", "Star Grim", 2001, ["War", "Horror"], attributes={"age": 18, "shops": ["FR"]}),
    Movie("bare", "Star Bare", 2003, ["Comedy"]),
    Movie("show", "Star Show", 2005, ["War"], type="series", attributes={"age": 12}),
]
VOTES = [("u", movie.movie_id, rating, 1) for movie, rating in zip(MOVIES, [4.0, 3.0, 2.0, 5.0], strict=True)]


@pytest.fixture
def published(site):
    site.publish(MOVIES, VOTES)
    return site


def ids(client, path, **asked):
    return [row["movie_id"] for row in client.get(f"/api/{path}", query_string=asked).json["results"]]


def test_rankings_hold_only_movies_unless_the_type_is_named_and_search_finds_all(client):
    for by in "weighted", "average":
        assert ids(client, "rankings", by=by) == ["film", "grim", "bare"]
    assert ids(client, "rankings", by="newest", genre="war") == ["grim", "film"]
    assert ids(client, "rankings", filter="age <= 12") == ["film"]
    assert ids(client, "rankings", filter="age <= 12 AND type IS NOT NULL") == ["show", "film"]
    assert ids(client, "rankings", type="Series") == ids(client, "rankings", filter="type = 'series'") == ["show"]
    assert ids(client, "rankings", filter="age = 6 OR age = 18", genre="Horror") == ["grim"]
    assert len(ids(client, "movies", q="star")) == 4
    assert sorted(ids(client, "movies", q="star", filter="age <= 12")) == ["film", "show"]
    assert ids(client, "movies", ids="show,grim,bare", filter="NOT age > 12") == ["show"]
    assert "Star Show" not in client.get("/movie_ratings").text


def test_a_change_of_type_takes_the_keys_away_and_brings_them(client, published):
    published.log.send([Edit("film", {"type": "episode"}, 5), Edit("show", {"type": "movie"}, 5)])
    published.drain()
    published.send(("v", "film", 1.0))
    published.drain()
    keys = [key for key, _ in published.queries.live().tables[TableName.RANKINGS].scan(b"ALL:::")]
    assert [key.rpartition(b"~")[2] for key in keys] == [b"bare", b"grim", b"show"]
    assert ids(client, "rankings") == ["show", "grim", "bare"]


def test_a_filter_of_one_genre_is_a_scan_of_its_keys(client, monkeypatch):
    monkeypatch.setattr(rankings, "scan_leaders", lambda *_: [])
    assert ids(client, "rankings", filter="genre = 'war'") == ids(client, "rankings", genre="War") == []
    assert ids(client, "rankings", filter="genre = 'war' AND year > 0") == ["film", "grim"]


def test_search_finds_what_passes_behind_many_better_known_titles(client, published):
    crowd = [Movie(f"m{number}", f"Star {number}") for number in range(250)]
    merged = Movie("old", "Former Name", merged_into="film")
    published.publish([*crowd, merged, *MOVIES], [("u", movie.movie_id, 3.0, 1) for movie in crowd])
    assert ids(client, "movies", q="star", filter="age = 6") == ["film"]
    assert ids(client, "movies", q="former name", filter="age = 6") == ["film"]
    assert ids(client, "movies", q="former name", filter="age IS NULL") == []


def test_a_cursor_belongs_to_its_filter(client):
    cursor = client.get("/api/rankings", query_string={"filter": "age > 0", "limit": 1}).json["next"]
    assert ids(client, "rankings", filter="age > 0", cursor=cursor) == ["grim"]
    for other in "age > 1", "":
        assert client.get("/api/rankings", query_string={"filter": other, "cursor": cursor}).status_code == 400


@pytest.mark.parametrize("text", ["year > 0 AND size = 1", "year > 0 AND age = 'x'", "year > 0 AND = 1"])
def test_every_list_refuses_a_bad_filter_and_says_where(client, text):
    paths = "rankings?", "movies?q=zzz&", "movies?ids=1&", "movies/film/similar?", "users/u/recommendations?"
    answers = [client.get(f"/api/{path}filter={text}") for path in paths]
    answers.append(client.post("/api/recommendations", json={"ratings": [], "filter": text}))
    assert {(answer.status_code, answer.json["message"][:23]) for answer in answers} == {
        (400, "filter at character 14:")
    }
