"""Catalogues that say more than titles and genres, and catalogues that are loaded again."""

import pytest

from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.parse.movie_details import DETAILS, PARSERS, minutes, names_in
from reelrank.data_prep.split.prep import GENRES_FILE, prep
from reelrank.data_prep.stored_catalogue import latest_movies
from reelrank.domain.errors import ReelrankError
from tests.data_prep.support import HEADER, write

TABLE = (
    "movieId,title,genres,Overview,Runtime,Release Date,Poster,Director,Cast,Keywords,budget\n"
    '1,Heat,Crime,"Cops, and robbers",2h 50m,15/12/1995,/a.jpg,Michael Mann,"Al Pacino, Sammy Davis, Jr.",la|heist,60\n'
    "2,Metropolis (1927),Sci-Fi,,long,10 Jan 1927,poster.jpg,N/A,,,5\n"
)
HEAT = {
    "movie_id": "1",
    "title": "Heat",
    "year": 1995,
    "overview": "Cops, and robbers",
    "runtime": 170,
    "release_date": "1995-12-15",
    "poster_url": "https://image.tmdb.org/t/p/w342/a.jpg",
    "directors": ["Michael Mann"],
    "cast": ["Al Pacino", "Sammy Davis, Jr."],
    "tags": ["la", "heist"],
}


def movies(master):
    return latest_movies(master.storage, master.manifest().loads, ["title", "year", *DETAILS])


def test_details_are_stored_and_what_is_not_used_is_named(master, tmp_path, caplog):
    report = ingest(master, [path := write(tmp_path / "films.csv", TABLE)])
    other = {"movie_id": "2", "title": "Metropolis", "year": 1927, "release_date": "1927-01-10"}
    assert movies(master) == {"1": HEAT, "2": other}
    assert report.summary()["unused_columns"] == {str(path): ["budget"]}
    for warning in "runtime of 1 row of", "'long'", "'poster.jpg'":
        assert warning in caplog.text


def test_prep_carries_them(master, tmp_path):
    write(tmp_path / "in" / "movies.csv", TABLE)
    write(tmp_path / "in" / "ratings.csv", f"{HEADER}1,1,4,100\n")
    write(tmp_path / "in" / "tags.csv", "userId,movieId,tag\n1,1,fun\n")
    assert prep([tmp_path / "in"], 0, tmp_path / "out").skipped == [str(tmp_path / "in" / "tags.csv")]
    ingest(master, [tmp_path / "out" / GENRES_FILE])
    assert movies(master)["1"] == HEAT


def test_a_release_date_that_could_be_read_both_ways_is_asked_about(master, tmp_path):
    with pytest.raises(ReelrankError, match="--date-order"):
        ingest(master, [write(tmp_path / "films.csv", "movieId,title,released\n1,Heat,03/04/1995\n")])


@pytest.mark.parametrize(
    "text", ["142", "142.0", "142 min", "142 Minutes", "2h 22m", "2 h 22 min", "2:22", "PT2H22M", "2:22:00"]
)
def test_runtimes(text):
    assert minutes(text) == 142


@pytest.mark.parametrize(
    "text",
    [
        "O'Neil|Zoë",
        "O'Neil; Zoë",
        "O'Neil, Zoë",
        """["O'Neil", 'Zoë']""",
        """(u"O'Neil", u'Zoë')""",
        """{"O'Neil",Zoë}""",
        r"""["O'Neil", "Zo\u00eb"]""",
        """[{'character': "A {b}", 'name': 'O\\'Neil'}, {'id': 1, 'name': 'Zoë', 'profile_path': None}]""",
        """[{"job": "Director", "name": "O'Neil"}, {"job": "Cut", "name": "X"}, {"name": "Zoë", "job": "Director"}]""",
    ],
)
def test_lists_of_names(text):
    assert [name.strip() for name in names_in(text)] == ["O'Neil", "Zoë"]


def test_kaggles_files_find_their_movies_by_either_link(master, tmp_path):
    write(tmp_path / "in" / "movies.csv", "movieId,title,imdbId\n1,Heat,113277\n")
    write(
        tmp_path / "in" / "movies_metadata.csv",
        "id,imdb_id,original_title,overview,poster_path,release_date,runtime\n949,tt0113277,Heat,Cops,/a.jpg,1995-12-15,170.0\n",
    )
    write(
        tmp_path / "in" / "credits.csv",
        """cast,crew,id\n[{'name': 'Al'}],"[{'job': 'Director', 'name': 'Mann'}]",949\n""",
    )
    write(tmp_path / "in" / "keywords.csv", """id,keywords\n949,"[{'id': 1, 'name': 'heist'}]"\n1,[]\n""")
    ingest(master, [tmp_path / "in"])
    heat = movies(master)["1"]
    assert [heat[name] for name in ("tmdb_id", "cast", "directors", "tags")] == ["949", ["Al"], ["Mann"], ["heist"]]
    assert (heat["release_date"], heat["poster_url"]) == (HEAT["release_date"], HEAT["poster_url"])


def test_a_catalogue_that_was_overridden_is_news_again_and_no_other_is(master, tmp_path):
    others = "2,Up\n3,Her\n"
    first, second = (write(tmp_path / f"{title}.csv", f"movieId,title\n1,{title}\n{others}") for title in "AB")
    links, more = (
        write(tmp_path / "links.csv", "movieId,imdbId\n1,1\n"),
        write(tmp_path / "c.csv", "id,title\n4,It\n2,Up\n"),
    )
    steps = [
        ([first], True, "A"),
        ([links, more], True, "A"),
        ([first], False, "A"),
        ([second], True, "B"),
        ([first], True, "A"),
        ([first, links], False, "A"),
        ([second, first], True, "A"),
    ]
    assert [(paths, ingest(master, paths).is_new, movies(master)["1"]["title"]) for paths, _, _ in steps] == steps


@pytest.mark.parametrize(
    "cell", [r"""{O'Neil,"Pike, Jon",NULL,"Al \"Ace\""}""", """{"O'Neil", 'Pike, Jon', 'Al "Ace"'}"""]
)
def test_a_comma_in_an_arrays_quoted_name_is_part_of_it(cell):
    assert PARSERS["cast"](cell) == ["O'Neil", "Pike, Jon", 'Al "Ace"']
