import pytest

from reelrank.db.job_kinds import BATCH
from reelrank.db.job_queue import JobQueue
from reelrank.domain.movies import Movie
from reelrank.features.editing.typed import as_text, from_texts
from tests.features.reviews.support import listed_ids, meta, post
from tests.support.commands import invoke, invoke_json
from tests.webapp.helpers import logged, rating

NEW = {
    "title": "Opening Night",
    "year": 2026,
    "genres": ["Drama", "Noir"],
    "imdb_id": "tt0076503",
    "tmdb_id": "33665",
    "overview": "An actress.\nA play.",
    "runtime": 144,
    "release_date": "2026-12-25",
    "poster_url": "https://posters.example/1.jpg",
    "directors": ["Ann Lee"],
    "cast": ["Sammy Davis, Jr.", "Zoë"],
}
LONG_NAMES = [f"{'😀' * 190}{number}" for number in range(50)]


@pytest.fixture
def edit(client, published):
    def edit(movie_id, **fields):
        assert client.patch(f"/api/movies/{movie_id}", json=fields).status_code == 202
        published.drain()

    return edit


def ids(client, path):
    return [movie["movie_id"] for movie in client.get(path).json["results"]]


def places_of(client, movie_id, title):
    """Where the movie is found."""
    lists = {
        "search": f"/api/movies?q={title}",
        "ids": f"/api/movies?ids={movie_id}",
        "scan": "/api/rankings",
        "memory": "/api/rankings?min_votes=2",
        "recommended": "/api/users/nobody/recommendations?n=100",
        "similar": "/api/movies/2/similar?n=100",
        "own": "/api/users/u1/ratings",
    }
    return {name for name, path in lists.items() if movie_id in ids(client, path)}


def test_a_new_movie_shows_everywhere_with_its_early_votes(client, edit):
    client.post("/api/ratings", json=[rating(user_id=user, movie_id="new") for user in ("u1", "u2")])
    assert places_of(client, "new", "opening") == set()
    edit("new", **NEW | {"genres": ["drama", "Noir", "NOIR"], "tags": ["stage"]})
    movie = client.get("/api/movies/new").json
    assert {name: movie[name] for name in NEW} == NEW
    assert (movie["count"], movie["tags"]) == (2, [{"tag": "stage", "count": 1}])
    assert len(places_of(client, "new", "opening")) == 7
    assert ids(client, "/api/rankings?genre=noir") == ids(client, "/api/movies?q=tt0076503") == ["new"]
    assert "Noir" in client.get("/api/genres").json["results"]
    assert NEW["poster_url"] in client.get("/movie_ratings?movie_id=new").text


def test_an_edit_moves_a_movie_and_null_clears_a_field(client, edit):
    assert ids(client, "/api/movies?q=amelie") == ["5"]
    edit("5", title="Le Fabuleux Destin (2002)", genres=["Romance"])
    edit("1", overview=None, imdb_id=None, genres=None)
    assert [ids(client, f"/api/movies?q={q}") for q in ("amelie", "fabuleux", "tt0133093")] == [[], ["5"], []]
    [ranked] = client.get("/api/rankings?genre=Romance").json["results"]
    assert (ranked["title"], ranked["year"]) == ("Le Fabuleux Destin", 2002)
    assert client.get("/api/genres").json["results"] == ["Action", "Drama", "Romance", "Sci-Fi", "Western"]
    matrix = client.get("/api/movies/1").json
    assert [matrix[name] for name in ("overview", "imdb_id", "genres", "runtime")] == [None, None, [], 136]


def test_attributes_and_titles_change_key_by_key(client, edit):
    def shown():
        return [client.get("/api/movies/1").json[name] for name in ("type", "titles", "attributes")]

    edit("1", type="Series", titles={"de_at": "M", "fr": "La M"}, attributes={"Age": 12, "shops": ["DE"], "free": 1})
    edit("1", titles={"fr": None}, attributes={"age": None, "free": True})
    assert repr(shown()) == repr(["series", {"de-AT": "M"}, {"free": True, "shops": ["DE"]}])
    latest = client.get("/api/movies/1/history").json["results"][0]
    assert latest["before"] == {"titles": {"fr": "La M"}, "attributes": {"age": 12, "free": 1}}
    edit("1", type=None, titles=None, attributes=None)
    assert shown() == ["movie", {}, {}]


def test_limits_count_the_attributes_that_the_stream_has_yet_to_apply(client, published):
    def patch(movie_id, **attributes):
        return client.patch(f"/api/movies/{movie_id}", json={"attributes": attributes})

    for movie_id in "1234":
        published.drain()
        assert patch(movie_id, **{f"a{movie_id}_{number}": 1 for number in range(50)}).status_code == 202
    assert "up to 50 for one movie" in patch("4", a1_0=1).json["message"]
    assert "200 names" in patch("5", another=1).json["message"]
    assert (patch("5", a4_0=2).status_code, patch("4", a4_0=None, a1_0=1).status_code) == (202, 202)


def test_commands_read_a_value_as_the_catalogues_kind_and_undo_leaves_later_changes(settings, site):
    def attributes():
        site.drain()
        return site.queries.live().movies(["1"])[0].movie.attributes

    site.publish([Movie("1", "Heat"), Movie("2", "Up", attributes={"code": "A", "age": 0, "shops": ["FR"]})])
    values = ("code=12", "age=16", "shops=DE", "free=yes")
    invoke(settings, "movies", "edit", "1", "--title-in", "de=Hitze", *(f"--attribute={one}" for one in values))
    assert attributes() == {"code": "12", "age": 16, "shops": ["DE"], "free": True}
    assert "must be a number" in invoke(settings, "movies", "edit", "1", "--attribute", "age=old", status=1).stderr
    invoke(settings, "movies", "edit", "1", "--attribute", "age=18", "--attribute", "code=")
    assert "titles.de: '' to 'Hitze'" in invoke(settings, "movies", "history").stdout
    first = invoke_json(settings, "movies", "history")["edits"][-1]["id"]
    invoke(settings, "movies", "undo", str(first))
    assert attributes() == {"age": 18}
    assert "undone already" in invoke(settings, "movies", "undo", str(first), status=1).stderr


def test_a_hidden_movie_leaves_everything_with_its_reviews_and_comes_back_whole(client, edit):
    review_id = post(client, product_id=1)
    before = places_of(client, "1", "matrix")
    edit("1", hidden=True)
    assert (len(before), places_of(client, "1", "matrix")) == (7, set())
    for path in "/api/movies/1", "/api/movies/1/similar", "/movie_ratings?movie_id=1":
        assert client.get(path).status_code == 404
    assert (listed_ids(client, 1), meta(client, 1)["ratings"]) == ([], {})
    client.post("/api/ratings", json=rating())
    edit("1", hidden=False)
    assert (places_of(client, "1", "matrix"), listed_ids(client, 1)) == (before, [review_id])
    assert client.get("/api/movies/1").json["count"] == 31


def test_a_merged_id_gives_the_other_movie_and_its_reviews_until_that_is_undone(client, published):
    reviews = [post(client, product_id=3), post(client, product_id=4, rating=1)]
    assert client.post("/api/movies/3/merge", json={"into": 4}).status_code == 202
    assert client.post("/api/movies/4/merge", json={"into": "3"}).status_code == 409, "though it is not applied yet"
    published.drain()
    assert client.get("/api/movies/3").json["movie_id"] == "4"
    assert ids(client, "/api/movies?q=hamlet") == ids(client, "/api/movies?ids=3,4") == ["4"]
    assert (sorted(listed_ids(client, 4)), meta(client, 3)["ratings"]) == (reviews, {"1": 1, "4": 1})
    assert "movie 3 was made" in JobQueue(published.runtime.database).pending(BATCH)[0].arguments[0]
    assert client.delete("/api/movies/3/merge").status_code == 202
    published.drain()
    assert (client.get("/api/movies/3").json["count"], listed_ids(client, 4)) == (1, reviews[1:])


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("unknown", {"year": 2000}, 404, "Give it a title"),
        ("1", {}, 400, "at least one"),
        ("1", [], 400, "JSON object"),
        ("1", {"title": None}, 400, "title"),
        ("1", {"title": " \t"}, 400, "title must not be blank"),
        ("1", {"year": "1999"}, 400, "year"),
        ("1", {"count": 3}, 400, "count"),
        ("1", {"merged_into": "2"}, 400, "merge"),
        ("1", {"poster_url": "javascript:alert(1)"}, 400, "poster_url must be an http"),
        ("1", {"release_date": "2026-02-30"}, 400, "release_date must be a date"),
        ("1", {"imdb_id": "nm1"}, 400, "imdb_id"),
        ("1", {"type": "a/b"}, 400, "type must be a word"),
        ("1", {"titles": {"german": "x"}}, 400, "titles.german needs a language code"),
        ("1", {"titles": {"de": 1}}, 400, "titles.de must be text"),
        ("1", {"attributes": {}}, 400, "at least one"),
        ("1", {"attributes": ["age"]}, 400, "attributes must be an object"),
        ("1", {"attributes": {"Votes": 1}}, 400, "attributes.Votes needs a name"),
        *(("1", {"attributes": {"a": bad}}, 400, "attributes.a must be") for bad in ({}, [1], "x" * 501, 10**16)),
        ("1", {"attributes": {f"a{number}": 1 for number in range(51)}}, 400, "up to 50 for one movie"),
        ("1", {"genres": ["x"] * 51}, 400, "genres"),
        ("1", {"cast": LONG_NAMES, "tags": LONG_NAMES}, 400, "several changes"),
        ("1/merge", {"into": "1"}, 409, "itself"),
        ("1/merge", {"into": "unknown"}, 404, "unknown"),
        ("1/merge", {"into": ""}, 400, "into"),
    ],
)
def test_a_bad_change_is_explained_and_changes_nothing(client, published, path, body, status, cause):
    response = client.open(f"/api/movies/{path}", method="POST" if "merge" in path else "PATCH", json=body)
    assert (response.status_code, cause in response.json["message"], logged(published)) == (status, True, 0)


def test_commands_work_while_the_stream_is_stopped_and_the_history_says_who_did_what(either_db, site, monkeypatch):
    monkeypatch.setenv("LOGNAME", "ann")
    site.publish([Movie("1", "Heat")])
    invoke(either_db, "movies", "add", "new", "--title", "First", "--release-date", "2026-01-02", "--cast", "A, B")
    assert "is that of First" in invoke(either_db, "movies", "add", "new", "--title", "Again", status=1).stderr
    for words in ["edit", "new", "--title", "Second", "--cast", ""], ["hide", "new"], ["show", "new"]:
        invoke(either_db, "movies", *words)
    for words in ["merge", "1", "new"], ["unmerge", "1"]:
        invoke(either_db, "movies", *words)
    site.drain()
    found = [rated.movie for rated in site.queries.live().movies(["1", "new"])]
    assert found == [Movie("1", "Heat"), Movie("new", "Second", 2026, release_date="2026-01-02")]
    edits = invoke_json(either_db, "movies", "history", "new")["edits"]
    assert {each["editor"] for each in edits} == {"ann (command)"}
    assert [edits[4][side] for side in ("before", "fields")] == [
        {"title": "First", "cast": ["A", "B"]},
        {"title": "Second", "cast": []},
    ]


@pytest.mark.parametrize("names", [[], ["A"], ["A", "Sammy Davis, Jr."], ["Earth, Wind"], ["Earth, Wind", "Fire"]])
def test_a_list_survives_being_shown_and_typed(names):
    assert [name.strip() for name in from_texts({"cast": as_text(names)})["cast"] if name.strip()] == names
