import json
from html.parser import HTMLParser
from urllib.robotparser import RobotFileParser
from xml.etree import ElementTree

import pytest
from pydantic import SecretStr

from reelrank.app import create_app
from reelrank.domain.movies import Movie
from reelrank.features.seo import routes
from tests.webapp.catalogue import HOSTILE_TITLE, MOVIES, VOTES

SITE = "https://kino.example/films"
MORE = [
    Movie("hidden", "Hidden", hidden=True),
    Movie("merged", "Merged", merged_into="1"),
    Movie("show", "Show", type="series", poster_url="https://img.example/a.jpg?x=1&y=2", directors=["Ann Lee"]),
]


class Head(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.data, self._is_data = {}, None, False
        self.feed(page.text)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self._is_data = found.get("type") == "application/ld+json"
        if tag == "meta" or found.get("rel") == "canonical":
            name = found.get("name") or found.get("property") or found.get("rel")
            self.tags[name] = found.get("content") or found.get("href")

    def handle_data(self, text):
        if self._is_data:
            self.data, self._is_data = json.loads(text), False


@pytest.fixture
def new_client(site):
    site.publish([*MOVIES, *MORE], VOTES)
    return lambda **changes: create_app(site.settings.model_copy(update={"public_url": SITE} | changes)).test_client()


def addresses(client, address):
    answer = client.get(address.removeprefix(SITE))
    assert (answer.status_code, answer.mimetype) == (200, "application/xml")
    root = ElementTree.fromstring(answer.data)
    return root.tag.rpartition("}")[2], [one.text for one in root.findall("*/{*}loc")]


def test_a_movie_page_describes_itself_under_one_address(new_client):
    client = new_client()
    for asked in "title=the+matrix", "movie_id=1&_campaign=x", "movie_id=merged":
        head = Head(client.get(f"/movie_ratings?{asked}"))
        assert head.tags["canonical"] == head.tags["og:url"] == head.data["url"] == f"{SITE}/movie_ratings?movie_id=1"
    assert head.tags["description"] == "Rated 4.67 out of 5 from 30 votes. A rude awakening."
    assert (head.tags["og:title"], head.tags["og:type"]) == ("The Matrix (1999)", "video.movie")
    assert (head.data["@type"], head.data["duration"], head.data["datePublished"]) == ("Movie", "PT136M", "1999")
    rating = {"@type": "AggregateRating", "ratingValue": 4.67, "ratingCount": 30, "worstRating": 0.5, "bestRating": 5}
    assert head.data["aggregateRating"] == rating


def test_it_claims_only_what_is_known_and_text_stays_text(new_client):
    client = new_client()
    hostile, show = (Head(client.get(f"/movie_ratings?movie_id={one}")) for one in ("7", "show"))
    assert hostile.data["name"] == hostile.tags["og:title"] == HOSTILE_TITLE
    assert hostile.data.keys() == {"@context", "@type", "url", "name"}
    assert (show.data["@type"], show.data["director"]) == ("TVSeries", [{"@type": "Person", "name": "Ann Lee"}])
    assert show.tags["og:image"] == show.data["image"] == MORE[-1].poster_url


def test_the_sitemap_has_the_canonical_address_of_each_listed_movie(new_client):
    client = new_client()
    kind, (start, rankings, *movies) = addresses(client, "/sitemap.xml")
    assert (kind, start, rankings) == ("urlset", f"{SITE}/movie_ratings", f"{SITE}/movie_rankings")
    heads = [Head(client.get(address.removeprefix(SITE))) for address in movies]
    assert [head.tags["canonical"] for head in heads] == movies
    assert sorted(head.data["name"] for head in heads) == sorted([*(movie.title for movie in MOVIES), "Show"])


@pytest.mark.parametrize(("most", "sizes"), [(6, [6, 6, 6]), (17, [17, 1])])
def test_a_long_sitemap_is_split(new_client, monkeypatch, most, sizes):
    client = new_client()
    _, whole = addresses(client, "/sitemap.xml")
    monkeypatch.setattr(routes, "MOST_ADDRESSES", most)
    kind, index = addresses(client, "/sitemap.xml")
    parts = [addresses(client, address)[1] for address in index]
    assert (kind, [len(part) for part in parts]) == ("sitemapindex", sizes)
    assert [address for part in parts for address in part] == whole
    assert [client.get(f"/sitemap-{part}.xml").status_code for part in (0, len(sizes) + 1)] == [404, 404]


def test_robots_may_read_movies_and_not_a_visitors_pages(new_client):
    robots = RobotFileParser()
    robots.parse(new_client().get("/robots.txt").text.splitlines())
    paths = "/movie_ratings?movie_id=1", "/movie_rankings", "/movie_ratings?title=x", "/me", "/api/rankings"
    assert [robots.can_fetch("any", path) for path in paths] == [True, True, False, False, False]
    assert robots.site_maps() == [f"{SITE}/sitemap.xml"]


def test_a_private_site_offers_none_of_it(new_client):
    client, key = new_client(public_reads=False, api_key=SecretStr("key")), {"Authorization": "Bearer key"}
    for path in "/robots.txt", "/sitemap.xml", "/sitemap-1.xml":
        assert client.get(path).status_code == client.get(path, headers=key).status_code == 404
    page = client.get("/movie_ratings?movie_id=1", headers=key)
    assert (page.status_code, Head(page).data) == (200, None)
    assert Head(page).tags.keys().isdisjoint({"description", "canonical", "og:title"})
