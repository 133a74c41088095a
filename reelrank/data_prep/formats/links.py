"""A table of movies' ids elsewhere: MovieLens's links.csv."""

from typing import ClassVar

from reelrank.data_prep.formats.base import IMDB_ID, MOVIE_ID, TMDB_ID, TableFormat
from reelrank.data_prep.headers import Synonyms


class Links(TableFormat):
    name = "links"
    subject = "links"
    file_names = ("links.csv",)
    example = "movieId,imdbId,tmdbId"
    required: ClassVar[Synonyms] = {"movie_id": MOVIE_ID, "imdb_id": IMDB_ID}
    optional: ClassVar[Synonyms] = {"tmdb_id": TMDB_ID}
