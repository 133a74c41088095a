"""Finding the four files in a folder or an archive, and reading each as checked chunks."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from reelrank.data_prep.options import DateOrder, ReadOptions
from reelrank.data_prep.parse.dates import find_date_order
from reelrank.data_prep.parse.delimited import read_table
from reelrank.data_prep.parse.headers import Layout, find_layout
from reelrank.data_prep.sources.paths import Source
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError
from reelrank.features.reviews.importing.cells import Cells
from reelrank.features.reviews.importing.chunk import Chunk
from reelrank.features.reviews.importing.subjects import SUBJECTS, Subject

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReviewFile:
    subject: Subject
    text: TextFile
    layout: Layout
    date_order: DateOrder | None

    def chunks(self, after_line: int) -> Iterator[Chunk]:
        date_order = cache(self._date_order)
        for rows in read_table(self.text, self.layout):
            if len(rows := rows.slice(rows["position"].to_numpy().searchsorted(after_line, "right"))):
                yield self.subject.checked(rows, Cells(rows, date_order))

    def _date_order(self) -> DateOrder:
        dates = (rows["date"].combine_chunks() for rows in read_table(self.text, self.layout))
        return self.date_order or find_date_order(self.text.name, dates)


def find_files(sources: list[Source], options: ReadOptions) -> list[ReviewFile]:
    """Every header is checked here, before a row is stored."""
    files = []
    for subject in SUBJECTS:
        alike = [one for one in sources if not one.is_clutter and _words(one.file_name) == _words(subject.file_name)]
        named = [source for source in alike if source.file_name == subject.file_name] or alike
        if len(named) > 1:
            raise ReelrankError(f"There are both {named[0].name} and {named[1].name}. Name a folder with only one.")
        if named:
            text = TextFile(named[0], options.encoding or "utf-8")
            files.append(ReviewFile(subject, text, _layout(subject, text), options.date_order))
    for source in sources:
        if not source.is_clutter and all(file.text.source is not source for file in files):
            logger.warning("Skipped %s: it is none of the files that are imported", source.name)
    missing = [subject.file_name for subject in SUBJECTS if all(file.subject is not subject for file in files)]
    if not files:
        raise ReelrankError(f"There is none of {', '.join(missing)} there. Name the folder that holds them.")
    if missing:
        logger.warning("Going on without %s", ", ".join(missing))
    return files


def _words(file_name: str) -> set[str]:
    """`Characteristics-Reviews (1).tsv` is characteristic_reviews.csv, and photos.csv is reviews_photos.csv."""
    stem = re.sub(r"\.(?:csv|tsv|txt)$", "", file_name)
    words = {word.removesuffix("s") for word in re.findall(r"characteristics?|reviews?|photos?|[a-z]+", stem)}
    return words - {"review"} if "photo" in words else words


def _layout(subject: Subject, text: TextFile) -> Layout:
    if (layout := find_layout(text, subject.required, subject.optional)) is None:
        next(text.blocks(), None)  # a wrong encoding explains itself
        raise ReelrankError(f"{text.name} needs a header that names the columns {', '.join(subject.required)}.")
    if absent := [name for name in subject.optional if name not in layout.columns]:
        logger.warning("%s has no column for %s", text.name, ", ".join(absent))
    # A row that stops short must not pass for one that was never reported.
    return replace(layout, shortest_row=max(layout.columns.values()) + 1)
