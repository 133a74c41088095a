import pytest

from reelrank.app import create_app
from reelrank.domain.movies import Movie
from reelrank.domain.scale import Scale
from reelrank.features.recommend.lists import predictor
from reelrank.features.recommend.models.ratings import MOST_RATINGS, expected_levels
from tests.features.recommend.clubs import MOVIES, START_MS, VOTES, on_clubs, register, without_ratings

ADDED = [Movie("new-H", "New", 2024, ["Horror"]), Movie("new-R", "New", 2024, ["Romance"]), Movie("bare", "Bare")]
GONE = [Movie("twin", "Twin", merged_into="H9"), Movie("secret", "Secret", hidden=True)]
TASTE = {f"{club}{number}": rating for number in range(5) for club, rating in (("H", 5), ("R", 1))}


@pytest.fixture
def client(site):
    site.publish([*MOVIES, *ADDED, *GONE], VOTES)
    return create_app(site.settings).test_client()


def go_live(registry, kind):
    if kind == "outside":
        version = registry.register("outside", {"url": "http://127.0.0.1:9/{user_id}"})  # it is never asked
    elif kind != "none":
        trained = on_clubs("trending")
        version = register(registry, without_ratings(trained) if kind == "older" else trained)
    if kind == "damaged":
        (registry.folder(version) / "ratings.traits.npy").write_bytes(b"")
    if kind != "none":
        registry.promote(version.label, "a test")


def as_ratings(answer):
    assert answer.status_code == 200, answer.text
    return {result["movie_id"]: result["rating"] for result in answer.json["results"]}


def of_user(client, user, movie_ids):
    return as_ratings(client.get(f"/api/users/{user}/predictions", query_string={"movie_ids": ",".join(movie_ids)}))


def of_session(client, ratings, movie_ids):
    rated = [{"movie_id": key, "rating": rating, "timestamp": START_MS // 1000} for key, rating in ratings.items()]
    return as_ratings(client.post("/api/predictions", json={"ratings": rated, "movie_ids": movie_ids}))


@pytest.mark.parametrize("kind", ["trained", "none", "outside", "older", "damaged"])
def test_every_known_movie_gets_a_rating_whatever_is_live(client, registry, kind):
    go_live(registry, kind)
    known = ["new-R", "R9", "twin", "H9", "bare", "new-H", "H0"]
    asked = ["nowhere", *known, "secret", "R9"]
    for ratings in of_user(client, "stranger", asked), (own := of_session(client, TASTE, asked)):
        assert list(ratings) == known
        assert all(0.5 <= rating <= 5 for rating in ratings.values())
    assert own["twin"] == own["H9"] > own["R9"] + 0.2
    assert own["new-H"] > own["new-R"] + 0.3
    assert own["H0"] == TASTE["H0"]


def test_a_trained_version_is_used(client, registry):
    untrained = of_user(client, "user-0", ["R9", "new-R"])
    go_live(registry, "trained")
    assert not untrained.items() & of_user(client, "user-0", ["R9", "new-R"]).items()


def test_it_follows_the_latest_vote_and_no_watch(client, registry, site):
    go_live(registry, "trained")

    def after(method, path, **body):
        assert client.open(path, method=method, **body).status_code == 202
        site.drain()
        return of_user(client, "ann", ["H9"])["H9"]

    before = of_user(client, "ann", ["H9"])["H9"]
    assert after("POST", "/api/watches", json={"user_id": "ann", "movie_id": "H1"}) == before
    assert after("POST", "/api/ratings", json={"user_id": "ann", "movie_id": "H2", "rating": 1}) < before - 0.3
    assert after("POST", "/api/ratings", json={"user_id": "ann", "movie_id": "H2", "rating": 5}) > before + 0.1
    assert of_user(client, "ann", ["H9"]) == of_session(client, {"H2": 5}, ["H9"])
    assert after("DELETE", "/api/ratings/ann/H2") == before


@pytest.mark.parametrize("movie_id", ["new-H", "H24"])
def test_it_follows_the_votes_of_others_since_training(client, registry, site, movie_id):
    go_live(registry, "trained")
    before = of_user(client, "ann", [movie_id])[movie_id]
    client.post("/api/ratings", json=[{"user_id": f"u{n}", "movie_id": movie_id, "rating": 0.5} for n in range(30)])
    site.drain()
    assert of_user(client, "ann", [movie_id])[movie_id] < before - 1


@pytest.mark.parametrize("scale", [Scale(0, 1, 1), Scale(0, 100, 1)], ids=str)
def test_it_stays_within_any_scale_on_a_site_without_votes(site, scale):
    site.publish(MOVIES, scale=scale)
    client = create_app(site.settings).test_client()
    low, high = (
        of_session(client, {movie.movie_id: end for movie in MOVIES[1:]}, ["H0"]) for end in (0, scale.maximum)
    )
    assert 0 <= low["H0"] < 0.1 * scale.maximum < 0.9 * scale.maximum < high["H0"] <= scale.maximum


def test_a_long_history_costs_no_more_than_its_newest_part(site, monkeypatch):
    site.publish(movies := [Movie(str(number), "A") for number in range(2 * MOST_RATINGS)])
    sizes = []
    monkeypatch.setattr(
        predictor,
        "expected_levels",
        lambda history, *rest: sizes.append(history.size) or expected_levels(history, *rest),
    )
    of_session(create_app(site.settings).test_client(), {movie.movie_id: 4 for movie in movies[1:]}, ["0"])
    assert sizes == [MOST_RATINGS]


def test_bad_requests_name_their_fault_and_no_answer_may_be_kept(client):
    many, path = list(map(str, range(1001))), "/api/users/ann/predictions"
    for query in "", f"movie_ids={','.join(many)}", "movie_id=H1":
        answer = client.get(f"{path}?{query}")
        assert (answer.status_code, "movie_id" in answer.json["message"]) == (400, True)
    for field, body in (
        ("movie_ids", {"ratings": []}),
        ("movie_ids", {"ratings": [], "movie_ids": many}),
        ("movie_ids", {"ratings": [], "movie_ids": [None]}),
        ("ratings[0].rating", {"ratings": [{"movie_id": "H1", "rating": 9}], "movie_ids": ["H2"]}),
        ("genre", {"ratings": [], "movie_ids": [], "genre": "Horror"}),
    ):
        answer = client.post("/api/predictions", json=body)
        assert (answer.status_code, field in answer.json["message"]) == (400, True), answer.text
    assert of_user(client, "ann", []) == of_session(client, TASTE, []) == of_session(client, {}, [7, "\ud800"]) == {}
    assert client.get(f"{path}?movie_ids=H1").headers["Cache-Control"] == "no-store"
    assert client.get("/movie_ratings?movie_id=H1").headers["Cache-Control"].startswith("private")
