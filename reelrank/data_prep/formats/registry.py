"""Every format, by name. Where several fit a file equally well, the first wins, so the more particular come first."""

from collections.abc import Iterable
from importlib.metadata import EntryPoint, entry_points

from reelrank.data_prep.formats.base import Format
from reelrank.data_prep.formats.headerless import Headerless
from reelrank.data_prep.formats.imdb_akas import ImdbAkas
from reelrank.data_prep.formats.imdb_basics import ImdbBasics
from reelrank.data_prep.formats.kaggle import KaggleCredits, KaggleKeywords, KaggleMetadata
from reelrank.data_prep.formats.letterboxd import Letterboxd
from reelrank.data_prep.formats.movielens import DatMovies, DatRatings, Items100k, Latin1DatMovies, Links
from reelrank.data_prep.formats.movies import MovieFacts, MovieGenres, Movies
from reelrank.data_prep.formats.movietweetings import TweetedMovies, TweetedRatings
from reelrank.data_prep.formats.netflix import NetflixRatings, NetflixTitles
from reelrank.data_prep.formats.netflix_account import NetflixOwnRatings, NetflixViewing
from reelrank.data_prep.formats.personal import PersonalTable, WatchHistory
from reelrank.data_prep.formats.personal_exports import ImdbExport, MovieLensExport, TmdbExport
from reelrank.data_prep.formats.ratings import Ratings, Tags
from reelrank.data_prep.formats.request_log import RequestLog
from reelrank.data_prep.formats.trakt import Trakt
from reelrank.data_prep.formats.usage import Usage
from reelrank.data_prep.formats.users import DatUsers, Users, Users100k
from reelrank.domain.errors import ReelrankError

GROUP = "reelrank.formats"


def with_plugins(built_in: Iterable[Format]) -> dict[str, Format]:
    """By name. Plugins come first, as they are likely to be more particular than any table."""
    own = {format.name: format for format in built_in}
    plugins: dict[str, Format] = {}
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name):
        try:
            format = _load(point)
            if format.name in own | plugins:
                raise ValueError(f"there is already a format named {format.name}")
        except Exception as error:  # another package's code may raise anything
            package = point.dist.name if point.dist else point.module
            raise ReelrankError(
                f"The format plugin {point.name} ({point.value}) is broken: {type(error).__name__}: {error}. "
                f"Mend or uninstall the package {package}."
            ) from None
        plugins[format.name] = format
    return plugins | own


def _load(point: EntryPoint) -> Format:
    format = point.load()()
    if not isinstance(format, Format):
        raise TypeError("it is not a subclass of Format")
    if missing := [name for name in ("name", "subject", "file_names", "example") if not hasattr(format, name)]:
        raise TypeError(f"it has no {' or '.join(missing)}")
    if format.subject not in ("ratings", "movies", "links"):
        raise ValueError("its subject must be ratings, movies or links")
    return format


BUILT_IN = [
    NetflixRatings(),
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
    MovieLensExport(),
    TmdbExport(),
    NetflixOwnRatings(),
    NetflixViewing(),
    Ratings(),
    Trakt(),
    PersonalTable(),
    WatchHistory(),
    Tags(),
    ImdbBasics(),
    ImdbAkas(),
    KaggleMetadata(),
    KaggleCredits(),
    KaggleKeywords(),
    NetflixTitles(),
    MovieGenres(),
    Movies(),
    MovieFacts(),
    Links(),
    Users(),
    DatUsers(),
    Users100k(),
    Headerless(),
]
FORMATS = with_plugins(BUILT_IN)
