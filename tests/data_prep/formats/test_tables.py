from tests.data_prep.formats.suite import FormatSuite


class TestRatings(FormatSuite):
    format = "ratings"
    file_name = "ratings.csv"
    content = "userId,movieId,rating,timestamp\n1,2,4.5,964982703\nAnn,007,1,964982704\n"
    bad_row = "1,3,good,964982705"
    expected = (
        {"user_id": "1", "movie_id": "2", "steps": 8, "time_ms": 964982703000},
        {"user_id": "Ann", "movie_id": "007", "steps": 1, "time_ms": 964982704000},
    )


class TestMovies(FormatSuite):
    format = "movies"
    file_name = "movies.csv"
    content = 'movieId,title,genres\n2,"Matrix, The (1999)",Sci-Fi|Action\n3,Amélie (2001),(no genres listed)\n'
    bad_row = "4,,Drama"
    expected = (
        {"movie_id": "2", "title": "The Matrix", "year": 1999, "genres": ["Action", "Sci-Fi"]},
        {"movie_id": "3", "title": "Amélie", "year": 2001, "genres": []},
    )


class TestLinks(FormatSuite):
    format = "links"
    file_name = "links.csv"
    content = "movieId,imdbId,tmdbId\n2,0133093,603\n9,10272386,\n"
    bad_row = "3,unknown,1"
    expected = (
        {"movie_id": "2", "imdb_id": "tt0133093", "tmdb_id": "603"},
        {"movie_id": "9", "imdb_id": "tt10272386", "tmdb_id": None},
    )


class TestMovieGenres(FormatSuite):
    format = "movie-genres"
    file_name = "movie_genres.csv"
    content = "movieId,title,Action,Comedy\n1,Heat (1995),1,0\n2,Up (2009),0,1\n"
    bad_row = "3,Ran (1985),maybe,0"
    expected = ({"movie_id": "1", "genres": ["Action"]}, {"movie_id": "2", "genres": ["Comedy"]})
    outranks = ("movies",)
