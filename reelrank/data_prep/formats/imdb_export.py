"""The ratings that IMDb exports for one person."""

from typing import ClassVar

from reelrank.data_prep.formats.base import TableFormat
from reelrank.data_prep.headers import Synonyms
from reelrank.domain.scale import Scale


class ImdbExport(TableFormat):
    name = "imdb-export"
    subject = "ratings"
    file_names = ()
    example = "Const,Your Rating,Date Rated,Title,Year"
    scale = Scale(1, 10, 1)
    is_personal = True
    required: ClassVar[Synonyms] = {"imdb_id": ("const",), "rating": ("yourrating", "yourated")}
    optional: ClassVar[Synonyms] = {
        "date": ("daterated", "created"),
        "title": ("title",),
        "original_title": ("originaltitle",),
        "year": ("year",),
    }
