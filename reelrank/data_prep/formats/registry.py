"""Every format, by name. A file is of the first that recognises it, so the more particular come first."""

from reelrank.data_prep.formats.base import Format
from reelrank.data_prep.formats.links import Links
from reelrank.data_prep.formats.movie_genres import MovieGenres
from reelrank.data_prep.formats.movies import Movies
from reelrank.data_prep.formats.ratings import Ratings

FORMATS: dict[str, Format] = {format.name: format for format in (Ratings(), MovieGenres(), Movies(), Links())}
