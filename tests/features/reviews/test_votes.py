import pytest

from reelrank.app import open_runtime
from reelrank.domain.errors import Unavailable
from reelrank.domain.movies import Movie
from reelrank.domain.scale import Scale
from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.outbox import deliver_votes, review_vote
from tests.features.reviews.support import KEY, SAMPLES, client_for, listed, post, stored
from tests.support.commands import invoke_json
from tests.support.loading import load
from tests.webapp.catalogue import MOVIES
from tests.webapp.helpers import logged


def deliver(runtime):
    return deliver_votes(runtime.master, runtime.database, runtime.queries, runtime.log)


def votes_of(site, user_id):
    site.drain()
    return {vote.movie_id: vote.rating for vote in site.queries.live().votes(user_id, 10).results}


@pytest.mark.parametrize(
    ("scale", "ratings"),
    [("0.5:5:0.5", [1, 2, 3, 4, 5]), ("1:10:1", [2, 4, 6, 8, 10]), ("1:7:1", [1, 3, 4, 6, 7])],
)
def test_stars_become_the_nearest_rating(scale, ratings):
    assert [review_vote(Scale.parse(scale), "ann", "1", stars, 0).rating for stars in range(1, 6)] == ratings


def test_a_review_of_a_catalogued_movie_is_its_authors_vote(either_runtime, site):
    client = client_for(either_runtime.settings, api_key="key")
    post(client, KEY, rating=1)
    reported = post(client, KEY, rating=3, email="ANN@example.com")
    post(client, KEY, product_id=3, user_id="bob", email=None)
    post(client, KEY, product_id="a shirt")
    client.put(f"/reviews/{reported}/report", headers=KEY)
    assert deliver(either_runtime) == 0  # they wait for a catalogue
    site.publish(MOVIES)
    assert deliver(either_runtime) == 3
    ann = Authors(either_runtime.database).user_id("ann@example.com")
    assert (votes_of(site, ann), votes_of(site, "bob")) == ({"2": 3}, {"3": 4})
    assert stored(either_runtime, "review_outbox") == {"review_outbox": []}


@pytest.mark.parametrize(
    ("changes", "stranger"),
    [
        ({"api_key": "key"}, {}),
        ({"api_key": "key"}, {"Authorization": "Bearer wrong"}),
        ({}, {"X-Forwarded-For": "192.0.2.1"}),
        ({}, {"Host": "films.example"}),
        ({"review_origins": "*"}, {"Origin": "https://any.example"}),
    ],
)
def test_a_strangers_review_is_listed_but_changes_no_vote(settings, runtime, site, changes, stranger):
    site.publish(MOVIES, [("bob", "2", 5.0, 1)])
    post(client := client_for(settings, **changes), KEY, rating=5)
    for named in {"email": "made-up@example.com"}, {"email": "ann@example.com"}, {"user_id": "bob"}:
        post(client, stranger, rating=1, **named)
    deliver(runtime)
    site.drain()
    movie = client.get("/api/movies/2").json
    assert (movie["count"], movie["average"], len(listed(client))) == (2, 5, 4)


def test_a_review_of_a_movie_that_is_not_published_yet_counts_as_a_plain_vote_does(settings, runtime, site):
    site.publish(MOVIES)
    client = client_for(settings, api_key="key")
    post(client, KEY, product_id="later", user_id="bob")
    assert deliver(runtime) == 1
    load(runtime.master, [Movie("ingested", "Ingested")])
    post(client, KEY, product_id="ingested")
    assert deliver(runtime) == 1
    site.publish([*MOVIES, Movie("later", "Later"), Movie("ingested", "Ingested")])
    assert [client.get(f"/api/movies/{movie_id}").json["count"] for movie_id in ("later", "ingested")] == [1, 1]


def test_an_authors_id_cannot_be_worked_out_without_the_database(runtime, postgres_settings):
    with open_runtime(postgres_settings) as other:
        assert len({Authors(each.database).user_id("ann@example.com") for each in (runtime, other)}) == 2


@pytest.mark.parametrize("is_sent", [False, True])
def test_a_crash_around_the_send_loses_and_doubles_nothing(settings, runtime, site, monkeypatch, is_sent):
    site.publish(MOVIES)
    post(client := client_for(settings))

    def crash(events):
        site.log.send(events if is_sent else [])
        raise Unavailable("log", "gone")

    monkeypatch.setattr(runtime.log, "send", crash)
    with pytest.raises(Unavailable):
        deliver(runtime)
    assert deliver(site.runtime) == 1
    site.drain()
    assert client.get("/api/movies/2").json["count"] == 1


def test_imported_reviews_are_votes_only_when_asked(either_db, site):
    def command(*arguments):
        return invoke_json(either_db, "reviews", *arguments)

    site.publish(MOVIES)
    sent = [command("import", str(SAMPLES), *flags)["votes_sent"] for flags in ([], ["--votes"], ["--votes"])]
    assert (sent, logged(site)) == ([0, 5, 0], 5)
    assert votes_of(site, command("author", "sample1@example.com")) == {"2": 5, "3": 4}
    assert [(row["subject"], row["line"]) for row in command("rejected", "--reason", "orphan")] == [
        ("photos", 4),
        ("values", 11),
    ]
