"""Translated titles, by `lang` and by the browser's languages."""

import pytest

ROUTES = [
    "movies/1?",
    "movies?q=simulation&",
    "movies?ids=1&",
    "rankings?",
    "rankings?min_votes=2&",
    "movies/2/similar?",
    "users/nobody/recommendations?",
    "users/u1/ratings?",
    "ratings/u1/1?",
]


@pytest.fixture(autouse=True)
def translated(client, published):
    titles = {"de": "Die Simulation", "pt-BR": "Matriz"}
    assert client.patch("/api/movies/1", json={"titles": titles, "attributes": {"note": "unnamed"}}).status_code == 202
    published.drain()


def test_every_route_with_titles_takes_lang_and_none_follows_the_browser(client):
    for route in ROUTES:
        assert '"title":"Die Simulation"' in client.get(f"/api/{route}lang=de").text, route
        assert '"title":"The Matrix"' in client.get(f"/api/{route}", headers={"Accept-Language": "de"}).text, route
    assert "Die Simulation" in client.post("/api/recommendations?lang=de", json={"ratings": []}).text
    assert "lang needs a language code" in client.get("/api/movies/1?lang=german").json["message"]
    assert client.get("/api/genres?lang=de").status_code == 400
    parameters = client.get("/openapi.json").json["paths"]["/api/rankings"]["get"]["parameters"]
    assert "lang" in {parameter["name"] for parameter in parameters}


def test_a_page_has_the_title_in_the_best_language_of_the_visitors(client):
    for accepted, title in {
        "de-AT": "Die Simulation",
        "fr, de;q=0.5, pt-br;q=0.8": "Matriz",
        "en-GB, de;q=0.9": "The Matrix",
        "pt, de;q=0, *": "The Matrix",
        ";;, é": "The Matrix",
    }.items():
        page = client.get("/movie_ratings?movie_id=1", headers={"Accept-Language": accepted})
        assert f"<h1>{title} " in page.text, accepted


def test_every_page_follows_it_and_shows_no_attribute_unasked(client):
    for path in "/movie_ratings", "/movie_ratings?movie_id=1", "/movie_rankings", "/for_you":
        page = client.get(path, headers={"Accept-Language": "de"})
        assert ("Die Simulation" in page.text, ">The Matrix<" in page.text, "unnamed" in page.text) == (
            True,
            False,
            False,
        )
        assert "Accept-Language" in page.vary
