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
        Movie("fish", "Big Fish Story", 2003, tmdb_id="587"),
        Movie("boat", "Das Boot", 1981, other_titles=["The Boat"]),
        Movie("fargo", "Fargo", 1996, tmdb_id="275"),
        Movie("fargo show", "Fargo", 2014, tmdb_id="1271", type="series"),
        Movie("undated", "Moonlight"),
        Movie("hope", "Moon Wars: Episode IV - A New Dawn", 1977),
        Movie("back", "Moon Wars: Episode V - The Tide Turns Back", 1980),
        Movie("gull", "Dr. Gull or: How I Learned to Fly", 1964),
        Movie("games", "The Winter Games", 2012),
        Movie("fire", "The Winter Games: Thaw", 2013),
        Movie("one", "Mania: Volume I", 2013),
        Movie("two", "Mania: Volume II", 2013),
        Movie("cut", "Gullman: Or", 2014, other_titles=["The Virtue of Flight"]),  # as earlier releases stored it
        Movie("squad", "Rescue Squad", 2016),
        Movie("black", "काला", 2018),
        Movie("bus", "バス", 2018),
    ]
)


def matched(*rows):
    names = ["title", "year", "type", "imdb_id", "tmdb_id", "date"]
    table = pa.Table.from_pylist([dict(zip(names, [*row, "", "", "", ""], strict=False)) for row in rows])
    return MATCHER.identify(table)[0]["movie_id"].to_pylist()


@pytest.mark.parametrize(
    ("row", "movie_id"),
    [
        (("300", "2006"), ""),
        (("Big Fish Story", "2004"), "fish"),
        (("Big Fish Story", "2005"), ""),
        (("Big Fish Story", "2003", "", "", "588"), ""),
        (("Das Boot (The Boat)", "1982"), "boat"),
        (("Das Boot", "1982"), ""),
        (("Spider-Man", "", "", "", "", "2016-09-14"), "spider"),
        (("The Batman", "", "", "", "", "2016-09-14"), ""),
        (("Fargo", ""), "fargo"),
        (("Fargo", "2014"), "fargo show"),
        (("Fargo", "2014", "movie"), ""),
        (("Fargo", "", "TV Series"), "fargo show"),
        (("Fargo", "", "episode"), ""),
        (("Any", "", "tv", "", "1271"), "fargo show"),
        (("Any", "", "", "tt0000001", "1271"), ""),
        *((("Fargo", "1996", kind, "", "275"), "") for kind in ("anime", "Manga", "OVA", "Light Novel", "tv show")),
        (("Fargo", "1996", "Anime Movie"), "fargo"),
        (("Emma", "1996"), ""),
        (("Emma", "1997.0"), "late"),
        (("Emma", ""), ""),
        (("Batman, The", "2022"), "the bat"),
        (("Batman", "2021"), ""),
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
        (("Any", "", "", "https://m.imdb.com/de/title/tt0416449/?ref_=x"), "300"),
        (("Moon Wars", "1977"), "hope"),
        (("Moon Wars", "1978"), ""),
        (("Moon Wars", ""), ""),
        (("Moon Wars", "1977", "tv"), ""),
        (("Tide Turns Back, The", "1980"), "back"),
        (("Moon Wars: The Tide Turns Back", "1980"), "back"),
        (("Doctor Gull", "1964"), "gull"),
        (("The Winter Games", "2013"), ""),
        (("Thaw", "2013"), ""),
        (("Mania", "2013"), ""),
        (("Gullman or (The Virtue of Flight)", "2014"), "cut"),
        (("The Rescue Squad", ""), ""),
        (("The Rescue Squad", "2016"), "squad"),
        (("काला", "2018"), "black"),
        (("किला", "2018"), ""),
        (("パス", "2018"), ""),
    ],
)
def test_a_row_matches_only_where_one_film_fits(row, movie_id):
    assert matched(row) == [movie_id]


def test_a_namesake_of_the_next_year_does_not_take_a_film_that_the_file_also_names():
    assert matched(("Big Fish Story", "2003"), ("Big Fish Story", "2004")) == ["fish", ""]
