"""What every format must do. A format's test class inherits `FormatSuite` and gives an example."""

import csv
import gzip
import io
from pathlib import Path
from typing import ClassVar

import pytest

from reelrank.data_prep.detect.data_files import open_data_files
from reelrank.data_prep.formats.registry import FORMATS
from reelrank.data_prep.options import ReadOptions
from tests.data_prep import support

FORMATS_PAGE = Path(__file__).parents[3] / "docs" / "reference" / "formats.md"


class AnyFormatSuite:
    format: str  # its name in the registry
    file_name: str  # a usual one
    container = None  # what --format takes, if not the format
    expected: tuple[dict, ...]  # the example's accepted rows, each with the fields that matter
    options: ClassVar = {}  # of ReadOptions, if the format needs any
    outranks = ()  # more general formats, later in the registry, that also recognise the example

    def example(self):
        """The bytes of a file with no bad row."""
        raise NotImplementedError

    def example_with_bad_row(self):
        raise NotImplementedError

    def read(self, path, **options):
        """Accepted and rejected rows. Override it if the format needs a home."""
        return support.read(path, **self.options, **options)

    def check(self, path, content, rejects=0, **options):
        accepted, rejected = self.read(support.write(path, content), **options)
        assert (len(accepted), len(rejected)) == (len(self.expected), rejects)
        found = [{field: row[field] for field in wanted} for row, wanted in zip(accepted, self.expected, strict=True)]
        assert found == list(self.expected)
        return rejected

    def test_the_example_gives_its_rows(self, tmp_path):
        self.check(tmp_path / self.file_name, self.example())

    def test_it_is_recognised_by_content_and_by_no_other_format(self, tmp_path):
        path = support.write(tmp_path / "download", self.example())
        with open_data_files([path], ReadOptions(**self.options)) as ([file], _):
            source, table = file.text.source, type(file.text)
            claims = {name for name, other in FORMATS.items() if other.recognises(table(source, other.encoding))}
        assert file.format.name == self.format
        assert claims == {self.format, *self.outranks}

    def test_the_format_flag_picks_it_out_of_a_folder(self, tmp_path):
        other = "movieId,title\n1,Up\n" if self.format == "links" else "movieId,imdbId\n1,114709\n"
        support.write(tmp_path / "other.csv", other)
        path = support.write(tmp_path / "download", self.example())
        with open_data_files([tmp_path], ReadOptions(format=self.container or self.format, **self.options)) as (
            files,
            _,
        ):
            assert [file.text.name for file in files] == [str(path)]
        self.check(path, self.example(), format=self.format)

    def test_gzipped(self, tmp_path):
        self.check(tmp_path / f"{self.file_name}.gz", gzip.compress(self.example()))

    def test_a_bad_row_costs_only_itself(self, tmp_path):
        self.check(tmp_path / self.file_name, self.example_with_bad_row(), rejects=1)

    def test_the_manual_names_it(self):
        assert f"`{self.format}`" in FORMATS_PAGE.read_text()


class FormatSuite(AnyFormatSuite):
    """For a format of text."""

    content: str  # an example with no bad row, each line ending in \n
    bad_row: str  # a line that is rejected when it follows the example

    def encoded(self, text):
        return text.encode(FORMATS[self.format].encoding)

    def example(self):
        return self.encoded(self.content)

    def example_with_bad_row(self):
        return self.encoded(f"{self.content}{self.bad_row}\n")

    def test_a_rejected_row_keeps_its_line_and_text(self, tmp_path):
        [row] = self.check(tmp_path / self.file_name, self.example_with_bad_row(), rejects=1)
        assert (row["position"], row["raw"]) == (self.content.count("\n") + 1, self.bad_row)

    def test_crlf(self, tmp_path):
        self.check(tmp_path / self.file_name, self.encoded(self.content.replace("\n", "\r\n")))

    def test_no_last_line_end(self, tmp_path):
        self.check(tmp_path / self.file_name, self.encoded(self.content.removesuffix("\n")))

    def test_byte_order_mark(self, tmp_path):
        # Latin-1 has none, so such a file would have been saved again as UTF-8.
        options = {} if FORMATS[self.format].encoding == "utf-8" else {"encoding": "utf-8"}
        self.check(tmp_path / self.file_name, self.content.encode("utf-8-sig"), **options)

    @pytest.mark.parametrize("blank", ["\n", "  \n"])
    def test_blank_lines(self, tmp_path, blank):
        first, rest = self.content.split("\n", 1)
        self.check(tmp_path / self.file_name, self.encoded(f"{blank}{first}\n{blank}{rest}{blank}{blank}"))


class SavedAgainSuite(FormatSuite):
    """For a format that is still read once a spreadsheet has saved it."""

    separator = ","
    has_header = True

    @pytest.mark.parametrize(
        ("separator", "quoting"), [(";", csv.QUOTE_ALL), (",", csv.QUOTE_MINIMAL), ("\t", csv.QUOTE_MINIMAL)]
    )
    def test_another_separator_a_title_empty_rows_and_capitals(self, tmp_path, separator, quoting):
        first, *others = self.cells()
        empty = [""] * len(first)
        first = [cell.upper() for cell in first] if self.has_header else first
        written = io.StringIO()
        rows = [["My export", *empty[1:]], empty, first, empty, *others, empty]
        csv.writer(written, delimiter=separator, quoting=quoting).writerows(rows)
        self.check(tmp_path / self.file_name, self.encoded(written.getvalue()))

    def cells(self):
        if self.separator == ",":
            return list(csv.reader(self.content.splitlines()))
        return [line.split(self.separator) for line in self.content.splitlines()]
