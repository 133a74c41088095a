"""What a format has to provide. It only finds the cells: the shared validators judge them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa

from reelrank.data_prep.options import keyed_field
from reelrank.data_prep.parse.column_mapping import ColumnUse
from reelrank.data_prep.parse.delimited import read_table
from reelrank.data_prep.parse.headers import Layout, Synonyms, find_layout
from reelrank.data_prep.text import TextFile
from reelrank.domain.scale import HALF_STARS, Scale

# What a cell of ratings may say in place of a number.
WITHDRAWAL_WORD = "delete"
WATCH_WORD = "watch"
WATCHLIST_WORD = "watchlist"

OTHER = "other:"  # begins the name of a column that has no field of its own

_USERS = ("user", "customer", "member", "rater", "viewer", "reviewer", "voter", "person")
USER_ID = (*(f"{user}id" for user in _USERS), "uid", *_USERS, "username")
RATING = ("rating", "userrating", "myrating", "yourrating", "starrating", "stars", "score", "ratings", "vote")
MOVIE_ID = ("movieid", "filmid", "itemid", "productid", "movielensid", "movie", "film", "item")
IMDB_ID = ("imdbid", "imdb", "tconst", "imdburl", "imdblink")
TMDB_ID = ("tmdbid", "tmdb")
TITLE = ("title", "movietitle", "filmtitle", "primarytitle", "moviename", "filmname")
YEAR = (
    "year",
    "releaseyear",
    "yearofrelease",
    "yearreleased",
    "yearproduced",
    "productionyear",
    "startyear",
    "movieyear",
)
GENRES = ("genres", "genre", "categories", "category")
DETAIL_COLUMNS: Synonyms = {
    "overview": ("overview", "plot", "synopsis", "description", "summary"),
    "runtime": ("runtime", "runtimeminutes", "runtimemins", "runningtime", "duration", "minutes", "length"),
    "release_date": ("releasedate", "released", "releasedon", "datereleased", "premiere", "premiered"),
    "poster_url": ("posterurl", "poster", "posterpath", "posterlink", "imageurl"),
    "directors": ("directors", "director", "directedby", "crew"),
    "cast": ("cast", "actors", "starring"),
    "tags": ("tags", "keywords"),
}


class Format(ABC):
    name: ClassVar[str]  # what --format takes
    subject: ClassVar[str]  # ratings, movies, links, tags or users
    file_names: ClassVar[tuple[str, ...]]  # a file of such a name is never skipped as unwanted
    example: ClassVar[str]  # how such a file begins
    companions: ClassVar[tuple[str, ...]] = ()  # patterns of the names that come with it and are skipped in a folder
    is_joinable = False  # whether files of it, put end to end, are one file of it
    encoding = "utf-8"
    scale = HALF_STARS
    has_any_scale = False  # if so, `scale` is only a default, and the home's goes before it
    is_personal = False  # one person's ratings, with `imdb_id` or `title` and `year` in place of ids
    follows_catalogue = False  # whether what it gives depends on the movies that the home has

    @abstractmethod
    def recognises(self, file: TextFile) -> bool:
        """Judge by the file's name and head alone."""

    def can_read(self, file: TextFile) -> bool:
        """Asked instead of `recognises` when --format names it. It need not rule out its look-alikes."""
        return self.recognises(file)

    def column_use(self, file: TextFile) -> ColumnUse | None:
        """None unless the file names its columns."""
        return None

    def unused_columns(self, file: TextFile) -> list[str]:
        return use.unused() if (use := self.column_use(file)) else []

    def scale_shown(self, file: TextFile) -> Scale | None:
        """If the file itself tells, which goes before the format's scale and the home's."""
        return None

    def why_unwanted(self, file: TextFile) -> str | None:
        """Asked of a file that it recognises in a folder or an archive."""
        return None

    @abstractmethod
    def read(self, file: TextFile) -> Iterator[pa.Table]:
        """Batches of rows, in file order, with a column of text for each field that the subject's validator takes.

        Each row also has its line (`position`), its text (`raw`) and, if it could not be cut into cells, why (`fault`).
        """


def find_layout_of_movies(file: TextFile, required: Synonyms, optional: Synonyms) -> Layout | None:
    """With the columns of attributes and translated titles."""
    if not (layout := find_layout(file, required, {**optional, **dict.fromkeys(file.choices.keyed, ())})):
        return None
    named = {field: at for at, name in layout.spare(file).items() if (field := keyed_field(name))}
    return replace(layout, columns=named | layout.columns)


class TableFormat(Format):
    """A delimited file, known by the names in its header."""

    required: ClassVar[Synonyms]
    optional: ClassVar[Synonyms] = {}
    known_columns: ClassVar[tuple[str, ...]] = ()  # that such a file has, and that are of no use

    def layout(self, file: TextFile) -> Layout | None:
        return (find_layout_of_movies if self.subject == "movies" else find_layout)(file, self.required, self.optional)

    def recognises(self, file: TextFile) -> bool:
        return self.layout(file) is not None

    def column_use(self, file: TextFile) -> ColumnUse | None:
        layout = self.layout(file)
        return ColumnUse(layout.names, layout.columns, layout.first_rows(file), self.known_columns) if layout else None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        if layout := self.layout(file):
            yield from read_table(file, layout)
