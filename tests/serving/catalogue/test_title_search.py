import pytest

from reelrank.app import load_settings
from reelrank.domain.events import Edit
from reelrank.domain.movies import Movie
from reelrank.domain.times import now_ms
from reelrank.domain.titles import parse_title
from reelrank.serving.catalogue import follower
from reelrank.serving.catalogue.filter import parse_filter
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
    "Rescue Squad (2016)": 3,
    "9 (2009)": 3,
    "Bros (2022)": 3,
    "L.A. Story (1991)": 3,
    "Dead Pool, The (1988)": 3,
    "Help, The (2011)": 3,
    "Room, The (2003)": 1,
    "Panic Room (2002)": 5,
    "Undated": 1,
    "Rocky Horror Show, The (1975)": 9,
    "Rocky Balboa (2006)": 2,
    "X2: X-Men United (2003)": 3,
    "X-Men: The Last Stand (2006)": 2,
    "Ann Pike and the Stone (2001)": 9,
    "Ann Pike and the Well (2002)": 8,
    "Ann Pike and the End: Part 1 (2010)": 7,
    "Ann Pike and the End: Part 2 (2011)": 7,
    "Lord of Eels, The (1978)": 2,
    "Lord of Eels: The Pond, The (2001)": 9,
    "Lord of Eels: The River, The (2002)": 9,
    "Lord of Eels: The Sea, The (2003)": 9,
    "Moon Trek: The Film (1979)": 3,
    "Moon Trek II: Wrath (1982)": 5,
    "Moon Trek: Contact (1996)": 5,
    "Moon Trek (2009)": 5,
    "Sun Wars: Episode IV - Dawn (1977)": 9,
    "Sun Wars: Episode I - Night (1999)": 5,
    "Martian (1979)": 9,
    "Martians (1986)": 8,
    "Martian: Return (1997)": 4,
    "Rescue Is Near (2000)": 2,
    "千と千尋の神隠し (2001)": 2,
    "流浪地球 (2019)": 9,
    "地球 (2007)": 1,
    "दिल (1990)": 1,
    "दाल (1990)": 9,
    "दिलवाले (2015)": 9,
    "パス (2020)": 1,
    "バス (2020)": 9,
    "コンパス (2007)": 9,
    "พี่มากพระโขนง (2013)": 1,
    "살인의 추억 (2003)": 1,
    "설국열차 (2013)": 1,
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


def titles(view, query):
    return [rated.movie.title for rated in view.search(query, 10)]


def named(view, query):
    return [movie_id for movie_id, is_exact in view.listed_matches(query).items() if is_exact]


@pytest.mark.parametrize(
    "query", ["matrix", "spiderman", "rocky 2", "oceans 11", "heat 1986", "9", "Undated (2001)", "the room", "パス"]
)
def test_a_query_names_its_movie(view, query):
    assert named(view, query) == [view.search(query, 1)[0].movie.movie_id]


@pytest.mark.parametrize(
    ("query", "closest"),
    {
        "The Rescue Squad": "Rescue Squad",
        "A Matrix": "The Matrix",
        "Nine (2009)": "9",
        "Brothers": "Bros",
        "story": "L.A. Story",
        "Deadpool": "The Dead Pool",
        "Help!": "The Help",
        "room": "The Room",
        "Heat 1996": "Heat",
        "undated 2049": "Undated",
        "moon trek 1": "Moon Trek: The Film",
    }.items(),
)
def test_what_may_be_another_film_names_none(view, query, closest):
    assert (named(view, query), titles(view, query)[0]) == ([], closest)


@pytest.mark.parametrize(
    ("query", "years"),
    {
        "x-men 2": [2003, 2000, 2006],
        "xmen 3": [2006, 2000, 2003],
        "ann pike 2": [2002, 2011, 2001, 2010],
        "ann pike part four": [2011, 2001, 2002, 2010],
        "lord of eels 3": [2003, 2001, 2002],
        "moon trek 3": [1996, 1979, 1982, 2009],
        "moon trek 9": [1979, 1982, 1996, 2009],
        "sun wars episode 1": [1999, 1977],
        "martian 2": [1986, 1979, 1997],
        "rocky 3": [2006, 1976, 1979],
        "rocky ii": [1979, 1976, 2006],
        "rescue i": [2000],
    }.items(),
)
def test_a_sequel_comes_first_and_its_series_after_it(view, query, years):
    assert [rated.movie.year for rated in view.search(query, 10)] == years


def test_neither_an_edit_nor_a_filter_renumbers_a_series(site):
    parts = [Movie(str(number), f"Eel: {word}", 2000 + number) for number, word in enumerate(["Pond", "Bay", "Sea"], 1)]
    site.publish([*parts, Movie("copy", "Eel: Pond", 2001, hidden=True)])
    assert titles(site.queries.live(), "eel 2")[0] == "Eel: Bay"
    site.log.send([Edit("2", {"title": "Eel: River"}, now_ms())])
    site.drain()
    view = site.queries.live()
    assert titles(view, "eel 2") == ["Eel: River", "Eel: Pond", "Eel: Sea"]
    assert list(view.listed_matches("eel 2", parse_filter("year > 2001"))) == ["2", "3"]


@pytest.mark.parametrize(
    ("query", "found"),
    {
        "神隠し": ["千と千尋の神隠し"],
        "尋": ["千と千尋の神隠し"],
        "地球": ["地球", "流浪地球"],
        "दिल": ["दिल", "दिलवाले"],
        "パス": ["パス", "コンパス"],
        "พระโขนง": ["พี่มากพระโขนง"],
        "살인 추억": ["살인의 추억"],
        "열차": ["설국열차"],
    }.items(),
)
def test_other_scripts_find_the_titles_that_hold_the_query(view, query, found):
    assert titles(view, query) == found


@pytest.mark.parametrize("query", ["", " ", "?!", "zzzzzz", "(1999)" * 30])
def test_nonsense_finds_nothing(view, query):
    assert view.search(query, 5) == []


def test_without_a_catalogue_a_streamed_item_is_found_by_its_id(site):
    site.publish([], [("u", "the+third+man+1949", 4.0, 1)])
    assert [rated.movie.title for rated in site.queries.live().search("third man", 5)] == ["the+third+man+1949"]
    site.send(("u", "m+1931", 4.0))
    site.drain()
    assert [rated.scores.count for rated in site.queries.live().search("m+1931", 5)] == [1]


def test_an_imdb_id_or_address_finds_every_movie_that_has_it(site):
    site.publish([*MOVIES, Movie("longer", "Longer", imdb_id="tt01161910")])
    for query in (
        "tt116191",
        " https://www.imdb.com/title/tt0116191/?ref_=nv_sr_1 ",
        "m.imdb.com/title/tt0116191",
        "https://www.IMDb.com/pt-br/title/tt0116191/reviews#top",
    ):
        assert named(site.queries.live(), query) == ["3", "4"]
    assert named(site.queries.live(), "116191") == []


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
