"""A streaming site's request log, with a line for each rating and for each minute watched."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import WATCH_WORD, Format
from reelrank.data_prep.parse.cells import NO_TEXT
from reelrank.data_prep.text import TextFile
from reelrank.domain.scale import Scale
from reelrank.warehouse.master.event_order import IS_MINUTE

# A spreadsheet may have changed the separator, quoted the cells and padded the row.
_NEXT = r'"? *[,;\t] *"?'
_START = rf'^ *"?(?P<timestamp>[^,;\t"]*){_NEXT}(?P<user_id>[^,;\t"]*){_NEXT}'
_END = r'(?: HTTP/[\d.]+)?[\s,;"]*$'
_RATING = rf'(?i){_START}GET +/rate/(?P<movie_id>.*)=(?P<rating>[^=\s,;"]*(?:,\d+)?){_END}'
_MINUTE = rf"(?i){_START}GET +/data/m/(?P<movie_id>.*)/\d+\.mpg{_END}"
_TIME = r'(?:\d{9,13}(?:\.\d+)?|\d{1,4}[-/. ]\w+[-/. ]\d[^,;\t"]*)'
_WELL_FORMED = rf'^ *"?{_TIME}{_NEXT}[^\s,;"][^,;\t"]*{_NEXT}[A-Za-z/]'
_TELLING = re.compile(rf"{_START}(?:(?:GET|POST|PUT|DELETE|HEAD) +/|recommendation request)", re.IGNORECASE)
_FILLER = r'(?i)^[\s\pZ",;]*(?:```\w*|(?:time|date)[a-z_ ]*[",;\t ]+user[a-z_ ]*[",;\t ]+[a-z_ ]+[\s",;]*)?$'
_TITLE = re.compile(r'[^,;\t/]*[\s,;"]*')
_SHAPE = "the line is not time,user,GET /rate/MOVIE=SCORE or time,user,GET /data/m/MOVIE/MINUTE.mpg"


class RequestLog(Format):
    name = "request-log"
    subject = "ratings"
    file_names = ("requests.log",)
    example = "2024-03-01T21:50:00,11,GET /rate/m+1931=4"
    scale = Scale(0, 5, 1)

    def recognises(self, file: TextFile) -> bool:
        return any(_TELLING.match(line) and re.match(_WELL_FORMED, line) for line in file.head)

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        titles = next((count for count, line in enumerate(file.head) if not _is_title(line)), 0)
        for lines in file.blocks():
            if len(rows := parse_requests(lines.filter(pc.greater(lines["position"], titles)))):
                yield rows


def parse_requests(lines: pa.Table) -> pa.Table:
    """A line that cannot be made out counts with the watches, unless it has to do with /rate/."""
    lines = lines.filter(pc.invert(pc.match_substring_regex(lines["raw"], _FILLER)))
    raw = lines["raw"].combine_chunks()
    is_rating = pc.match_substring_regex(raw, "(?i)/rate/")
    is_minute = pc.and_not(pc.match_substring_regex(raw, "(?i)/data/m/"), is_rating)
    is_other = pc.invert(pc.or_(is_rating, is_minute))
    ratings = pc.extract_regex(pc.if_else(is_rating, raw, NO_TEXT), _RATING)
    minutes = pc.extract_regex(pc.if_else(is_minute, raw, NO_TEXT), _MINUTE)
    cells = {
        field: pc.coalesce(pc.struct_field(ratings, field), pc.struct_field(minutes, field), "")
        for field in ("timestamp", "user_id", "movie_id")
    }
    is_read = pc.or_(ratings.is_valid(), minutes.is_valid())
    is_skipped = pc.match_substring_regex(pc.if_else(is_other, raw, ""), _WELL_FORMED)
    broken = pc.extract_regex(pc.if_else(pc.or_(is_read, is_skipped), NO_TEXT, raw), _START)
    cells["user_id"] = pc.coalesce(pc.struct_field(broken, "user_id"), cells["user_id"])
    return pa.table(
        {
            "position": lines["position"],
            "raw": raw,
            "fault": pc.if_else(is_read, NO_TEXT, _SHAPE),
            **cells,
            "rating": pc.if_else(is_rating, pc.struct_field(ratings, "rating").fill_null(""), WATCH_WORD),
            IS_MINUTE: is_minute,
            "is_skipped": is_skipped,
        }
    )


def _is_title(line: str) -> bool:
    return _TITLE.fullmatch(line) is not None and not line.lstrip()[:1].isdigit()
