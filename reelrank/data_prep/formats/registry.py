"""Every format, by name. A file is of the first that recognises it, so the more particular come first."""

from reelrank.data_prep.formats.headerless import Headerless
from reelrank.data_prep.formats.imdb_export import ImdbExport
from reelrank.data_prep.formats.json_lines import JsonLines
from reelrank.data_prep.formats.kaggle import KaggleMetadata
from reelrank.data_prep.formats.letterboxd import Letterboxd
from reelrank.data_prep.formats.links import Links
from reelrank.data_prep.formats.movie_genres import MovieGenres
from reelrank.data_prep.formats.movielens_100k import Items100k
from reelrank.data_prep.formats.movielens_dat import DatMovies, DatRatings, Latin1DatMovies
from reelrank.data_prep.formats.movies import Movies
from reelrank.data_prep.formats.movietweetings import TweetedMovies, TweetedRatings
from reelrank.data_prep.formats.netflix import NetflixRatings, NetflixTitles
from reelrank.data_prep.formats.parquet import Parquet
from reelrank.data_prep.formats.plugins import with_plugins
from reelrank.data_prep.formats.ratings import Ratings
from reelrank.data_prep.formats.request_log import RequestLog
from reelrank.data_prep.formats.usage import Usage

FORMATS = with_plugins(
    [
        Parquet(),
        NetflixRatings(),
        JsonLines(),
        DatRatings(),
        DatMovies(),
        Latin1DatMovies(),
        TweetedRatings(),
        TweetedMovies(),
        Items100k(),
        RequestLog(),
        Usage(),
        ImdbExport(),
        Letterboxd(),
        Ratings(),
        KaggleMetadata(),
        MovieGenres(),
        Movies(),
        Links(),
        NetflixTitles(),
        Headerless(),
    ]
)
