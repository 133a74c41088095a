import re

from reelrank.batch.rebuild import rebuild
from reelrank.data_prep.load.ingest import ingest
from reelrank.serving.schema.generation import TableName, Tables
from tests.test_docs import DOCS

BY_BATCH, _, BY_STREAM = (DOCS / "design/one-vote.md").read_text().partition("## The next vote")


def test_the_manual_shows_real_rows(spark, site, master, tmp_path):
    files = {tmp_path / name: text for name, text in re.findall(r"(?s)`(\w+\.csv)`.*?```csv\n(.*?)```", BY_BATCH)}
    for path, text in files.items():
        path.write_text(text)
    ingest(master, list(files))
    served = Tables(site.store, rebuild(spark, site.runtime))

    in_hive = re.findall(r"(?m)^\| `(\w+)` \| ((?:`\w+=[^`]+` )+)\|", BY_BATCH)
    assert len(in_hive) == 9
    for table, cells in in_hive:
        shown = dict(re.findall(r"`(\w+)=([^`]+)`", cells))
        assert shown in [{name: str(row[name]) for name in shown} for row in spark.table(table).collect()], table

    def assert_stored(text, count):
        shown = re.findall(r"(?m)^\| `(\w+)` \| `([^`]+)` \| `(\{.*\})` \|", text)
        assert [(name, key, served[TableName(name)].get(key.encode()).decode()) for name, key, _ in shown] == shown
        assert len(shown) == count

    assert_stored(BY_BATCH, 4)
    site.send(("cy", "1", 1.0))
    site.drain()
    assert_stored(BY_STREAM, 2)
