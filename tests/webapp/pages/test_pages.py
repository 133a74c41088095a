import html
import re

import pytest

from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.webapp.pages import own_movies
from tests.webapp.catalogue import HOSTILE_TITLE, MOVIES, ODD_IDS, VOTES
from tests.webapp.helpers import logged, vote_form, words


def vote(client, movie_id, **fields):
    return client.post("/movie_ratings", data=vote_form(client, movie_id) | fields, follow_redirects=True)


def test_the_front_door_leads_to_search_and_the_best(client):
    assert "Best of all Full rankings The Matrix 1999" in words(client.get("/", follow_redirects=True))


def test_a_movies_page(client):
    page = client.get("/movie_ratings?title=the matrix")
    for fact in (
        "The Matrix 1999",
        "136 min",
        "A rude awakening.",
        "4.67 out of 5 30 votes",
        "5: 20 votes",
        "#1 in Sci-Fi",
    ):
        assert fact in words(page)
    assert 'href="https://www.imdb.com/title/tt0133093/"' in page.text


def test_a_repeated_title_offers_a_choice_unless_the_year_is_given(client):
    assert "2 movies share this title" in words(client.get("/movie_ratings?title=hamlet"))
    assert 'name="movie_id" value="4"' in client.get("/movie_ratings?title=Hamlet (1996)").text


def test_text_stays_text_and_nothing_missing_is_shown(client):
    for path in "/movie_ratings?movie_id=7", f"/movie_ratings?title={HOSTILE_TITLE}", "/movie_rankings?genre=<script>a":
        page = client.get(path)
        assert "<script>a" in words(page)
        assert "<script>" not in page.text
        assert not re.search("None|IMDb", page.text)


@pytest.mark.parametrize(
    ("path", "status", "reason"),
    [
        ("/movie_ratings?title=zzzz", 200, "No movie matches “zzzz”"),
        ("/movie_ratings?movie_id=none", 404, "No movie has this movie_id"),
        ("/movie_rankings?genre=Opera", 200, "There is no genre “Opera”"),
        ("/movie_rankings?genre=western", 200, "No Western movies have been rated yet"),
        ("/movie_rankings?min_votes=31", 200, "No movies have 31 votes yet"),
        ("/movie_rankings?order=sideways", 400, "Order must be 'best' or 'worst', so it was left out"),
    ],
)
def test_an_empty_page_says_why(client, path, status, reason):
    page = client.get(path)
    assert page.status_code == status
    assert reason in words(page)


def test_paging_keeps_the_filters_and_the_numbering_across_a_batch(client, published):
    first = client.get("/movie_rankings?order=worst&limit=2").text
    following = html.unescape(re.search(r'rel="next" href="([^"]+)"', first)[1])
    assert re.search("3 H Hamlet .* 4 M The Matrix", words(client.get(following)))
    published.publish(MOVIES, VOTES)
    published.generations.drop_retired(0)
    assert re.search("3 H Hamlet .* 4 M The Matrix", words(client.get(following)))


def test_a_vote_is_on_its_way_then_late_then_counted(client, published, monkeypatch):
    def page():
        return words(client.get("/movie_ratings?movie_id=1"))

    assert "Your 0.5 is saved, and on its way" in words(vote(client, "1", rating="0.5"))
    monkeypatch.setattr(own_movies, "now_ms", lambda: now_ms() + 60_000)
    assert "the stream job is behind or not running" in page()
    published.drain()
    assert re.search("31 votes 0.5: 1 vote, yours among them .* Your 0.5 is counted", page())
    assert "you gave 0.5" in words(client.get("/movie_ratings"))
    assert "Your withdrawal is saved" in words(vote(client, "1", withdraw="1"))
    published.drain()
    assert re.search("30 votes .* You have not rated this movie", page())


def test_any_id_can_be_rated_from_its_page(client):
    for number, odd in enumerate(ODD_IDS):
        assert re.search(f"Oddity {number} .* Your 2 is saved", words(vote(client, odd, rating="2")))


def test_a_bad_form_is_refused(client, published):
    form = vote_form(client)
    for fields in {}, {"rating": "lots"}, {"rating": "nan"}, {"rating": "6"}:
        page = client.post("/movie_ratings", data=form | fields)
        assert (page.status_code, "rating must be" in words(page)) == (400, True)
    assert client.post("/movie_ratings", data=form | {"movie_id": "none", "rating": "4"}).status_code == 404
    assert logged(published) == 0


@pytest.mark.parametrize(
    ("text", "stars"), [("0:10:1", 11), ("1:5:1", 5), ("0:1:1", 2), ("0:100:1", 0), ("1:5:0.25", 0)]
)
def test_any_scale_in_a_home_without_a_catalogue(site, new_client, text, stars):
    scale, client = Scale.parse(text), new_client()
    site.publish([], [("u", "sku-1", scale.maximum, 1)], scale=scale)
    vote(client, "sku-1", rating=f"{scale.minimum:g}")
    site.drain()
    page = client.get("/movie_ratings?title=sku-1")
    assert (page.text.count('class="tick"'), page.text.count('<button name="rating"')) == (scale.levels, stars)
    assert ('type="number"' in page.text) == (not stars)
    assert f"Your {scale.minimum:g} is counted" in words(page)


@pytest.mark.parametrize("generated", [True, False])
def test_every_page_owns_up_to_generated_ratings(site, new_client, generated):
    site.publish(MOVIES, VOTES, generated=generated)
    client = new_client()
    for path in "/movie_ratings", "/movie_ratings?title=hamlet", "/movie_ratings?movie_id=1", "/movie_rankings", "/no":
        assert ("ratings are generated" in words(client.get(path))) == generated


def test_static_files_keep_their_addresses_whichever_folder_holds_them(client):
    scripts = "dashboard/dashboard dashboard/figures for_you live movie plotly.min rankings search"
    sheets = "dashboard/dashboard for_you movie rankings reviews site"
    for suffix, names in ("js", scripts), ("css", sheets), ("svg", "logo star"):
        for name in names.split():
            with client.head(f"/static/{name}.{suffix}") as response:
                assert response.status_code == 200, name
    assert {client.get(f"/static/{name}").status_code for name in ("none.css", "dashboard", "../app.py")} == {404}
