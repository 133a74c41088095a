"""IMDb's title.akas.tsv as the translated titles of a catalogue's movies."""

from collections.abc import Collection, Iterator
from functools import cache
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc
from babel.core import get_global

from reelrank.data_prep.formats.imdb_basics import ImdbTable
from reelrank.data_prep.parse.cells import by_distinct_value
from reelrank.data_prep.parse.headers import Synonyms
from reelrank.data_prep.parse.rows import cells_of, with_columns
from reelrank.data_prep.text import TextFile
from reelrank.domain.languages import language_tag

# IMDb's own codes: for the countries in which older films came out, and for Mandarin.
_AS_TODAY = {"XWG": "DE", "SUHH": "RU", "CSHH": "CZ", "cmn": "zh"}


class ImdbAkas(ImdbTable):
    name = "imdb-akas"
    file_names = ("title.akas.tsv",)
    example = "titleId,ordering,title,region,language,types,attributes"
    follows_catalogue = True
    required: ClassVar[Synonyms] = {
        "imdb_id": ("titleid",),
        "translated_title": ("title",),
        "region": ("region",),
        "language": ("language",),
    }
    optional: ClassVar[Synonyms] = {"use": ("types",), "remark": ("attributes",)}
    known_columns = ("ordering", "isoriginaltitle")

    def __init__(self, imdb_ids: Collection[str] | None = None) -> None:
        """The file has tens of millions of rows. Those on other titles than `imdb_ids` are skipped."""
        self._imdb_ids = None if imdb_ids is None else pa.array(imdb_ids, pa.string())

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        """Of a movie's titles in one language, it takes the one that IMDb displays, or else one with no remark."""
        displayed_before = pa.array([], pa.string())  # a movie's rows may go on in the next batch
        for rows in super().read(file):
            places = pc.binary_join_element_wise(rows["language"], rows["region"], "\t").combine_chunks()
            languages = by_distinct_value(places, lambda some: pa.array(map(_language, some.to_pylist()), pa.string()))
            keys = pc.binary_join_element_wise(rows["imdb_id"].combine_chunks(), languages, " ")
            use, remark = (cells_of(rows, field) for field in self.optional)
            is_displayed = pc.match_substring(use, "imdbDisplay")
            displayed = keys.filter(is_displayed)
            is_outdone = pc.is_in(keys, pa.concat_arrays([displayed_before, displayed]))
            nothing = pa.array(["", "\\N"])
            is_plain = pc.and_(pc.is_in(use, nothing), pc.is_in(remark, nothing))
            is_wanted = pc.and_(languages.is_valid(), pc.or_(is_displayed, pc.and_not(is_plain, is_outdone)))
            if self._imdb_ids is not None:
                is_wanted = pc.and_(is_wanted, pc.is_in(pc.ascii_lower(rows["imdb_id"]), self._imdb_ids))
            displayed_before = displayed
            yield with_columns(rows, language=languages, is_skipped=pc.and_not(rows["fault"].is_null(), is_wanted))


@cache
def _language(place: str) -> str | None:
    """Most rows name only a country. Germany's title is `de`, as German is likeliest there, and Austria's `de-AT`."""
    language, _, region = (part.strip().removeprefix("\\N") for part in place.partition("\t"))
    language, region = _AS_TODAY.get(language, language), _AS_TODAY.get(region, region)
    if len(region) != 2:
        return language_tag(language)
    likely = get_global("likely_subtags")  # such as de_Latn_AT; CLDR leaves out the countries where it is English
    language = language or likely.get(f"und_{region}", "en").partition("_")[0]
    return language_tag(language if likely.get(language, "").endswith(f"_{region}") else f"{language}-{region}")
