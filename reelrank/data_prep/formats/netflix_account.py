"""What Netflix gives a member of their own: Ratings.csv and ViewingActivity.csv."""

from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import WATCH_WORD
from reelrank.data_prep.formats.personal import Personal
from reelrank.data_prep.parse.cells import is_null, numbers, trimmed
from reelrank.data_prep.parse.headers import Synonyms
from reelrank.data_prep.parse.rows import cells_of, with_columns
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError
from reelrank.domain.titles import normalise

_UNDER_FIVE_MINUTES = r"^\s*0?0:0[0-4]:"


class OfOneProfile(Personal):
    """An account's file has the rows of everyone who shares it."""

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        profiles: dict[str, str] = {}
        for rows in super().read(file):
            if "profile" in rows.column_names:
                names = rows.filter(pc.and_not(rows["fault"].is_null(), is_null(rows["date"])))["profile"].unique()
                profiles |= {normalise(name) or name: name for name in trimmed(names).to_pylist() if name}
            if len(profiles) > 1:
                first, second = (name[:40] for name in sorted(profiles.values())[:2])
                raise ReelrankError(
                    f"{file.name} has the rows of several profiles, such as {first!r} and {second!r}. "
                    "Delete the other people's rows."
                )
            yield rows


class NetflixOwnRatings(OfOneProfile):
    """A thumb has no place on a scale of stars, so it only says that the film was watched."""

    name = "netflix-own-ratings"
    example = "Profile Name,Title Name,Rating Type,Star Value,Thumbs Value,Event Utc Ts"
    required: ClassVar[Synonyms] = {"title": ("titlename",), "thumbs": ("thumbsvalue",), "date": ("eventutcts",)}
    optional: ClassVar[Synonyms] = {"rating": ("starvalue",), "profile": ("profilename",)}
    known_columns = ("ratingtype", "devicemodel", "regionviewdate")

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        for rows in super().read(file):
            stars = trimmed(cells_of(rows, "rating"))
            has_thumb = pc.greater(numbers(trimmed(rows["thumbs"])), 0).fill_null(False)
            has_no_stars = pc.match_substring_regex(stars, r"^(?:|0(?:[.,]0+)?|-\d.*)$")  # below 0 is "not interested"
            yield with_columns(rows, rating=pc.if_else(has_no_stars, pc.if_else(has_thumb, WATCH_WORD, ""), stars))


class NetflixViewing(OfOneProfile):
    """Trailers, and what played for a moment, are skipped."""

    name = "netflix-viewing"
    example = "Profile Name,Start Time,Duration,Title,Supplemental Video Type"
    required: ClassVar[Synonyms] = {
        "date": ("starttime",),
        "duration": ("duration",),
        "title": ("title",),
        "extra": ("supplementalvideotype",),
    }
    optional: ClassVar[Synonyms] = {"profile": ("profilename",)}
    known_columns = ("attributes", "devicetype", "bookmark", "latestbookmark", "country")

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        for rows in super().read(file):
            is_brief = pc.match_substring_regex(rows["duration"], _UNDER_FIVE_MINUTES)
            is_skipped = pc.and_(pc.or_(is_brief, pc.not_equal(trimmed(rows["extra"]), "")), rows["fault"].is_null())
            yield with_columns(rows, rating=WATCH_WORD, is_skipped=is_skipped)
