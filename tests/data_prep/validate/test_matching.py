import pyarrow as pa
import pytest

from reelrank.data_prep.validate.matching import Matcher
from reelrank.domain.movies import Movie

MATCHER = Matcher(
    [
        Movie("300", "300", 2007, imdb_id="tt0416449", tmdb_id="1271"),
        Movie("early", "Emma", 1995),
        Movie("late", "Emma", 1997),
        Movie("bat", "Batman", 2022),
        Movie("the bat", "The Batman", 2022),
        Movie("kill", "Kill Bill: Vol. 1", 2003),
        Movie("rocky", "Rocky II", 1979),
        Movie("seven", "Seven", 1995, other_titles=["Se7en"]),
        Movie("spider", "Spider-Man", 2002),
        Movie("undated", "Moonlight"),
    ]
)


def matched(*rows):
    names = ["title", "year", "type", "imdb_id", "tmdb_id"]
    table = pa.Table.from_pylist([dict(zip(names, [*row, "", "", ""], strict=False)) for row in rows])
    return MATCHER.identify(table)[0]["movie_id"].to_pylist()


@pytest.mark.parametrize(
    ("row", "movie_id"),
    [
        (("300", "2006"), "300"),
        (("300", "2005"), ""),
        (("Emma", "1996"), ""),
        (("Emma", "1997.0"), "late"),
        (("Emma", ""), ""),
        (("Batman, The", "2022"), "the bat"),
        (("Batman", "2021"), "bat"),
        (("Kill Bill Volume I", "2003"), "kill"),
        (("Kill Bill: Vol. 2", "2004"), ""),
        (("Rocky 2 (1979)", ""), "rocky"),
        (("Rocky", "1979"), ""),
        (("SE7EN", "1995-09-22"), "seven"),
        (("7", "1995"), ""),
        (("Spiderman", "2002"), "spider"),
        (("Moonlight", "2016"), "undated"),
        (("Spider-Man", "2002", "TV Movie"), "spider"),
        *((("Spider-Man", "2002", kind), "") for kind in ("Video Game", "tvEpisode", "TV Mini Series", "Jeu vidéo")),
        (("Any", "", "TV Series", "tt0416449"), "300"),
        (("300", "2007", "", "tt0000001"), ""),
        (("Any", "", "", "", "1271.0"), "300"),
    ],
)
def test_a_row_matches_only_where_one_film_fits(row, movie_id):
    assert matched(row) == [movie_id]


def test_a_namesake_of_the_next_year_does_not_take_a_film_that_the_file_also_names():
    assert matched(("300", "2007"), ("300", "2008")) == ["300", ""]
