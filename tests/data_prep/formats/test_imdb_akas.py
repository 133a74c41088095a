from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.stored_catalogue import latest_movies
from tests.data_prep.formats.suite import SavedAgainSuite
from tests.data_prep.support import write


class TestAkas(SavedAgainSuite):
    format = "imdb-akas"
    file_name = "title.akas.tsv"
    separator = "\t"
    content = (
        "titleId|ordering|title|region|language|types|attributes|isOriginalTitle\n"
        "tt0000011|1|Open|\\N|\\N|original|\\N|1\n"
        "tt0000011|2|Offen|DE|\\N|imdbDisplay|\\N|0\n"
        "tt0000011|3|Auf|DE|\\N|\\N|\\N|0\n"
        "tt0000011|4|Angelehnt|AT|\\N|\\N|\\N|0\n"
        "tt0000011|5|Projet 11|FR|\\N|working|\\N|0\n"
        "tt0000011|6|Ouvert|CA|fr|imdbDisplay|\\N|0\n"
        "tt0000012|1|Der Pilot|XWG|\\N|imdbDisplay|\\N|0\n"
    ).replace("|", "\t")
    bad_row = "tt0000014\t1"
    expected = (
        {"imdb_id": "tt0000011", "movie_id": None, "title": None, "titles": [("de", "Offen")]},
        {"titles": [("de-AT", "Angelehnt")]},
        {"titles": [("fr-CA", "Ouvert")]},
        {"imdb_id": "tt0000012", "titles": [("de", "Der Pilot")]},
    )


def test_it_gives_titles_to_the_catalogues_movies_also_to_those_that_come_later(master, tmp_path):
    def titles():
        movies = latest_movies(master.storage, master.manifest().loads, ["titles"])
        return {key: movie.get("titles") for key, movie in movies.items()}

    akas = write(tmp_path / "set" / "title.akas.tsv", TestAkas.content)
    write(tmp_path / "set" / "z.csv", "movieId,title,imdbId\n1,Open,11\n")
    assert ingest(master, [tmp_path / "set"]).skipped_lines == 4
    assert titles() == {"1": {"de": "Offen", "de-AT": "Angelehnt", "fr-CA": "Ouvert"}}
    assert not ingest(master, [akas]).is_new
    ingest(master, [akas, write(tmp_path / "more.csv", "movieId,title,imdbId\n2,Pilot,12\n")])
    assert titles()["2"] == {"de": "Der Pilot"}
