import pytest

from reelrank.app import load_settings
from reelrank.domain.events import Edit
from reelrank.domain.movies import Movie
from reelrank.domain.times import now_ms
from reelrank.domain.titles import parse_title
from reelrank.serving.catalogue import follower
from reelrank.serving.queries import Queries
from tests.support.films import MOVIES
from tests.support.site import Site

VOTES = {
    "Matrix, The (1999)": 20,
    "Matrix Reloaded, The (2003)": 30,
    "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)": 9,
    "Amelia (2009)": 12,
    "Shawshank Redemption, The (1994)": 31,
    "Heat (1995)": 9,
    "Heat (1986)": 1,
    "Blade Runner (1982)": 9,
    "Blade Runner 2049 (2017)": 2,
    "Spider-Man (2002)": 5,
    "Star Wars (1977)": 25,
    "Warsaw Story (1996)": 0,
    "Pulp Fiction (1994)": 9,
    "Faction Wars (2001)": 0,
    "Ocean's Eleven (2001)": 4,
    "Léon (1994)": 4,
    "Rocky (1976)": 9,
    "Rocky II (1979)": 4,
    "Godfather, The (1972)": 19,
    "Godfather: Part II, The (1974)": 4,
    "Fast & Furious (2009)": 1,
    "七人の侍 (1954)": 1,
    "Matrix Revolutions, The (2004)": 8,
    "X-Men (2000)": 3,
    "Omen, The (1976)": 9,
    "Toy Story (1995)": 5,
    "Toy Story 2 (1999)": 9,
    "Kill Bill: Vol. 1 (2003)": 3,
    "Kill Bill: Vol. 2 (2004)": 4,
    "Dr. Strangelove or: How I Learned to Stop Worrying and Love the Bomb (1964)": 4,
}


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    site = Site(load_settings(home=tmp_path_factory.mktemp("home")))
    titles = {text: parse_title(text) for text in VOTES}
    movies = [Movie(text, title, year, other_titles=list(others)) for text, (title, year, others) in titles.items()]
    site.publish(movies, [(str(user), text, 3.0, 1) for text, count in VOTES.items() for user in range(count)])
    return site.queries.live()


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("matrix", "Matrix, The (1999)"),
        ("THE MATRIX", "Matrix, The (1999)"),
        ("Matrix, The (1999)", "Matrix, The (1999)"),
        ("matirx", "Matrix, The (1999)"),
        ("the matrix rel", "Matrix Reloaded, The (2003)"),
        ("amélie", "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)"),
        ("fabuleux destin", "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)"),
        ("shawshank redemtion", "Shawshank Redemption, The (1994)"),
        ("shawshenk", "Shawshank Redemption, The (1994)"),
        ("heat", "Heat (1995)"),
        ("heat 1986", "Heat (1986)"),
        ("Heat (1986)", "Heat (1986)"),
        ("blade runner 2049", "Blade Runner 2049 (2017)"),
        ("spiderman", "Spider-Man (2002)"),
        ("wars", "Star Wars (1977)"),
        ("pulp faction", "Pulp Fiction (1994)"),
        ("oceans eleven", "Ocean's Eleven (2001)"),
        ("oceans 11", "Ocean's Eleven (2001)"),
        ("rocky 2", "Rocky II (1979)"),
        ("rocky two", "Rocky II (1979)"),
        ("godfather 2", "Godfather: Part II, The (1974)"),
        ("bladerun", "Blade Runner (1982)"),
        ("shawshank redemt", "Shawshank Redemption, The (1994)"),
        ("leon", "Léon (1994)"),
        ("fast and furious", "Fast & Furious (2009)"),
        ("xmen", "X-Men (2000)"),
        ("Heat 1996", "Heat (1995)"),
        ("matrix 2003", "Matrix Reloaded, The (2003)"),
        ("matrix 2", "Matrix Reloaded, The (2003)"),
        ("matrix 3", "Matrix Revolutions, The (2004)"),
        ("toy story 1", "Toy Story (1995)"),
        ("rocky 1", "Rocky (1976)"),
        ("kill bill volume 1", "Kill Bill: Vol. 1 (2003)"),
        ("kill bill 2", "Kill Bill: Vol. 2 (2004)"),
        ("doctor strangelove", "Dr. Strangelove or: How I Learned to Stop Worrying and Love the Bomb (1964)"),
        ("七人", "七人の侍 (1954)"),
    ],
)
def test_the_best_match_comes_first(view, query, first):
    assert view.search(query, 5)[0].movie.movie_id == first


@pytest.mark.parametrize("query", ["", " ", "?!", "zzzzzz", "(1999)" * 30])
def test_nonsense_finds_nothing(view, query):
    assert view.search(query, 5) == []


def test_without_a_catalogue_a_streamed_item_is_found_by_its_id(site):
    site.publish([], [("u", "the+third+man+1949", 4.0, 1)])
    assert [rated.movie.title for rated in site.queries.live().search("third man", 5)] == ["the+third+man+1949"]
    site.send(("u", "m+1931", 4.0))
    site.drain()
    assert [rated.scores.count for rated in site.queries.live().search("m+1931", 5)] == [1]


def test_an_imdb_id_finds_every_movie_that_has_it(site):
    site.publish([*MOVIES, Movie("longer", "Longer", imdb_id="tt01161910")])
    assert [rated.movie.movie_id for rated in site.queries.live().search("tt116191", 5)] == ["3", "4"]


def test_the_workers_of_a_host_share_one_index_until_the_titles_differ(site, monkeypatch):
    def worker():
        return Queries(site.store, site.runtime.home.title_indexes)

    def first(queries, query):
        return [rated.movie.movie_id for rated in queries.live().search(query, 1)]

    monkeypatch.setattr(follower, "SHARED_TITLES", 1)
    site.publish([Movie("1", "Amélie", 2001), Movie("2", "Heat", 1995)])
    early = worker()
    assert first(early, "amelei") == ["1"]
    [built] = site.runtime.home.title_indexes.glob("*/facts.npy")
    written_ns = built.stat().st_mtime_ns
    assert first(worker(), "heat") == ["2"]
    assert [path.stat().st_mtime_ns for path in built.parent.parent.glob("*/facts.npy")] == [written_ns]

    site.log.send([Edit("2", {"title": "Thief"}, now_ms())])
    site.drain()
    assert [(first(one, "thief"), first(one, "heat")) for one in (early, worker())] == [(["2"], [])] * 2
    for path in built.parent.parent.glob("*/facts.npy"):
        path.unlink()
        path.write_bytes(b"damaged")
    assert first(worker(), "thief") == ["2"]
