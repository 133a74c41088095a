"""A table of titles and genres: MovieLens's movies.csv."""

from typing import ClassVar

from reelrank.data_prep.formats.base import IMDB_ID, MOVIE_ID, TMDB_ID, USER_ID, TableFormat
from reelrank.data_prep.headers import Layout, Synonyms, name_key
from reelrank.data_prep.text import TextFile

# A table with users in it is about something else, and the `id` of Kaggle's metadata is TMDB's.
_FOREIGN_COLUMNS = {*USER_ID, "belongstocollection"}


class Movies(TableFormat):
    name = "movies"
    subject = "movies"
    file_names: ClassVar[tuple[str, ...]] = ("movies.csv",)
    example = "movieId,title,genres"
    required: ClassVar[Synonyms] = {
        "movie_id": (*(name for name in MOVIE_ID if name.endswith("id")), "id", "movie", "film", "item"),
        "title": ("title", "movietitle", "filmtitle", "moviename", "filmname", "name", "movie", "film"),
    }
    optional: ClassVar[Synonyms] = {
        "genres": ("genres", "genre", "categories", "category"),
        "year": ("year", "releaseyear"),
        "imdb_id": IMDB_ID,
        "tmdb_id": TMDB_ID,
    }

    def layout(self, file: TextFile) -> Layout | None:
        layout = super().layout(file)
        if layout is None or not _FOREIGN_COLUMNS.isdisjoint(map(name_key, layout.names)):
            return None
        movie, title = (name_key(layout.names[layout.columns[field]]) for field in self.required)
        # Any table has an id and a name, and a table of people must not rename the movies.
        return None if (movie, title) == ("id", "name") and "genres" not in layout.columns else layout
