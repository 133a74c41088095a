"""Files as people save them."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reelrank.data_prep import text
from reelrank.data_prep.parse.delimited import read_table
from reelrank.data_prep.parse.headers import MAX_COLUMNS, Layout
from reelrank.data_prep.sources.paths import Source
from reelrank.domain.errors import ReelrankError
from tests.data_prep.support import HEADER, columns, read, votes, write

CLEAN = HEADER + "1,10,4.5,1577298600\n2,20,3.0,1578085200\n"
VOTES = [("1", "10", 8, 1577298600000), ("2", "20", 5, 1578085200000)]
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("4.5", '"4,5"'),
    "all quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "padded": CLEAN.replace(",", " \u00a0, "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows only": CLEAN.replace("00\n", "00,\n"),
    "titles": "Film club, 2019\nExported by,Ann\n,,,\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("\n", '\n\n , ,,\n"","","",""\n'),
    "repeated header": CLEAN.replace("\n2,", "\n\ufeff" + HEADER.upper() + "2,"),
    "spreadsheet numbers": HEADER + "1.0,10.0,4.5E+00,1577298600.0\n2.00,20.0,3,1.5780852e9\n",
    "milliseconds": CLEAN.replace("00\n", "00000\n"),
    "other names": "Stars (1-5),Note,Film ID,Rated at,USER\n4.5,a,10,2019-12-25T18:30Z,1\n3,,20,2020-01-03 21:00,2\n",
    "date and time apart": "user,movie,score,date,time\n1,10,4.5,12/25/2019,6:30 PM\n2,20,3,1/3/2020,21:00\n",
    "day counts": "user,movie,score,date\n1,10,4.5,43824.7708333\n2,20,3,43833.875\n",
    "line breaks in a note": HEADER[:-1] + ',note\n1,10,4.5,1577298600,"Good,\n\nvery ""good"""\n2,20,3,1578085200\n',
    "widest": CLEAN.replace("\n", ',"some note"' * (MAX_COLUMNS - 4) + "\n").replace('00,"some', '00,"a\nb', 1),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_clean_result(tmp_path, form):
    accepted, rejected = read(write(tmp_path / "Film club.txt", SAVED[form]))
    assert (votes(accepted), rejected) == (VOTES, [])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_the_flag(tmp_path, encoding):
    path = write(tmp_path / "movies.csv", "movieId,title\n1,Amélie (2001)\n".encode(encoding))
    with pytest.raises(ReelrankError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding)[0][0]["title"] == "Amélie"


@pytest.mark.parametrize("block_length", [7, 10_000])
def test_stray_quotes_cost_only_their_own_lines(tmp_path, monkeypatch, block_length):
    monkeypatch.setattr(text, "BLOCK_LENGTH", block_length)
    lines = ["movieId,title,genres", '1,"Heat,Crime', "2,Up,Comedy", '3,12" Single,Drama', '4,"Two', 'lines",War']
    lines += ['5,"Great Performances" Cats,Musical', '6,"Ran,War', "7,M,Crime"]
    accepted, rejected = read(write(tmp_path / "movies.csv", "\n".join(lines)))
    titles = ["Up", '12" Single', "Two lines", '"Great Performances" Cats', "M"]
    assert columns(accepted, "position", "title") == list(zip([3, 4, 5, 7, 9], titles, strict=True))
    assert columns(rejected, "position", "reason", "raw") == [(2, "malformed", lines[1]), (8, "malformed", lines[7])]


@pytest.mark.parametrize("plot", ["A tale\nof love, loss, dogs", "A tale.\n\nLove, loss, dogs.\n\nSee it."])
def test_a_line_of_a_last_cell_is_no_row_though_it_has_as_many_commas(tmp_path, plot):
    [row], rejected = read(write(tmp_path / "movies.csv", f'movieId,title,plot\n1,Up,"{plot}"\n'))
    assert (row["overview"], rejected) == (plot, [])


@pytest.mark.parametrize("ending", ["\n", ",\n"])
def test_an_unquoted_decimal_comma_is_not_misread(tmp_path, ending):
    accepted, [row] = read(write(tmp_path / "r.csv", (CLEAN + "3,30,4,5,1578085200\n").replace("\n", ending)))
    assert votes(accepted) == VOTES
    assert "more cells" in row["detail"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (bytes(range(256)) * 50, "is binary"),
        ("1,1,good,1600000000\n", "no header"),
        ("user,movie,rating,Rating\n", "two columns"),
        ("userId,movieId,title,verdict\n1,1,Up,4\n", "no header"),
        ("Name,Movie,Rating\nAnn,1,4\n", "--user"),
        ("who,movieId,title,stars\nAnn,1,Up,4\n", "--user"),
        ("id,name\n1,Ann\n", "no header"),
        (lambda: "x" * 3_000_000, "too long"),
        (lambda: CLEAN + "x" * 9_000_000 + "\n", "Line 4 .* bytes long"),
    ],
    ids=lambda value: str(value)[:20] if not callable(value) else "long",
)
def test_what_is_no_table_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(ReelrankError, match=cause):
        read(write(tmp_path / "file.csv", content() if callable(content) else content))


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.text('a é,;"|', max_size=6), st.text('a ,;"\t', max_size=6)), max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_cells_written_by_the_csv_module_come_back(rows, separator, quoting):
    rows = [(str(number), *row) for number, row in enumerate(rows)]
    written = io.StringIO()
    csv.writer(written, delimiter=separator, quoting=quoting).writerows([("x", "y", "z"), *rows])
    file = text.TextFile(Source("memory", lambda: io.BufferedReader(io.BytesIO(written.getvalue().encode()))), "utf-8")
    batches = read_table(file, Layout(separator, ["x", "y", "z"], 1, {"x": 0, "y": 1, "z": 2}, 3))
    found = columns([row for batch in batches for row in batch.to_pylist()], "x", "y", "z", "fault")
    assert found == [(*row, None) for row in rows]


@pytest.mark.parametrize(
    ("rows", "overviews"),
    [
        ([r'"A \"B\", C"', r'"12\""', r'"a\\b"', r"c\\d"], ['A "B", C', '12"', "a\\b", r"c\\d"]),
        (['"One\nsays \\"no\\"\nand goes"', "Calm"], ['One\nsays "no"\nand goes', "Calm"]),
        ([r'"C:\"', r'"a \""b\"", c"', '"A ""B"""'], ["C:\\", r"a \"b\", c", 'A "B"']),
    ],
    ids=["backslashes", "several lines", "doubled"],
)
def test_a_quote_is_escaped_with_a_backslash_where_the_rows_show_it(tmp_path, rows, overviews):
    content = "movieId,overview,title\n" + "".join(f"{number},{row},Up\n" for number, row in enumerate(rows))
    assert [row["overview"] for row in read(write(tmp_path / "movies.csv", content))[0]] == overviews


def test_a_databases_null_is_no_id(tmp_path):
    ids = ["Nan", "None of us", "a", "b", "NULL", "\\N", "NaN"]
    content = "user,movie,rating,show\n" + "".join(f"{user},1,4,NULL\n" for user in ids)
    accepted, rejected = read(write(tmp_path / "ratings.csv", content))
    assert ([row["user_id"] for row in accepted], {row["reason"] for row in rejected}) == (ids[:4], {"bad_user_id"})
