"""A table of titles and genres: MovieLens's movies.csv."""

from typing import ClassVar

from reelrank.data_prep.formats.base import IMDB_ID, MOVIE_ID, RATING, TMDB_ID, USER_ID, TableFormat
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
        if layout is None:
            return None
        names = set(map(name_key, layout.names))
        # Without genres, a table with ratings or a bare "name" may be of people, and must not rename the movies.
        is_doubtful = not names.isdisjoint(RATING) or name_key(layout.names[layout.columns["title"]]) == "name"
        return None if names & _FOREIGN_COLUMNS or (is_doubtful and "genres" not in layout.columns) else layout
