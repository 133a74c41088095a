from typing import ClassVar

from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.load.recorded_ingest import recorded_ingest
from reelrank.domain.scale import HALF_STARS, Scale
from tests.data_prep.formats.suite import FormatSuite
from tests.data_prep.support import REAL_DATA, SAMPLES, columns, counts, needs_real_data, stored, write


class TestHeaderless(FormatSuite):
    format = "usage"
    file_name = "usage.csv"
    content = "ann,a1,2016/06/01T01:00:00,10,V,s1\nbob,b2,2016/06/01T01:00:05,0,b,\n"
    bad_row = "bob,c3,2016/06/01T01:00:05,7,X,s1"
    expected: ClassVar = [
        {"user_id": "ann", "movie_id": "a1", "steps": 10, "time_ms": 1_464_742_800_000, "kind": "V", "show": "s1"},
        {"user_id": "bob", "movie_id": "b2", "steps": 0, "time_ms": 1_464_742_805_000, "kind": "B", "show": None},
    ]

    def test_as_a_spreadsheet_saves_it(self, tmp_path):
        self.check(tmp_path / "june.csv", "June;;;;;\n" + self.content.replace(",", ";"))


class TestWithHeader(TestHeaderless):
    content = "User,Item,Time,Rating,Kind,Show\n" + TestHeaderless.content
    bad_row = "bob,c3,2016/06/01T01:00:05,7,,s1"
    outranks = ("ratings",)


def test_the_settings_name_the_kinds(runtime, master):
    with runtime.with_settings(kinds=dict.fromkeys("VBX", "Any")) as renamed:
        report = recorded_ingest(renamed, [SAMPLES / "usage"])
    assert (counts(report), master.manifest().scale) == ((6, 5, 0, 1), Scale(0, 10, 1))
    assert columns(stored(master, "quarantine"), "position", "reason") == [(5, "unknown_kind")]


def test_a_plain_table_may_have_kinds_shows_and_watches(master, tmp_path):
    lines = "user_id,movie_id,rating,timestamp,kind,show\n1,1,4.5,100,M,s\n1,1,Watch,100,,\n1,1,watch,200,,\n"
    report = ingest(master, [write(tmp_path / "mended.csv", lines)])
    assert (counts(report), counts(report, "watches")) == ((1, 1, 0, 0), (2, 2, 0, 0))
    assert columns(stored(master, "events"), "type", "kind", "show") == [(0, "M", "s"), *[(2, None, None)] * 2]
    assert master.manifest().scale == HALF_STARS


@needs_real_data
def test_real_usage_data_is_accounted_for(master):
    report = ingest(master, [REAL_DATA / "suosikki"])
    lines = [line for path in (REAL_DATA / "suosikki").glob("*.csv") for line in path.read_text().split()]
    assert counts(report) == (1570, len(set(lines)), 1570 - len(set(lines)), 0)
