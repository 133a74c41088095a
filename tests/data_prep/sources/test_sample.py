from collections import Counter

from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.sources.sample import write_sample
from reelrank.domain.times import format_timestamp
from tests.data_prep.support import stored


def test_the_sample_loads_cleanly_and_is_the_same_every_time(master, tmp_path):
    report = ingest(master, [write_sample(tmp_path / "first")], origin="sample")
    assert all(report.tallies[name].accepted == report.tallies[name].read >= 200 for name in ("ratings", "movies"))
    assert 25_000 < report.tallies["ratings"].read < 35_000
    [load] = master.manifest().loads
    assert (load.origin, [format_timestamp(time)[:4] for time in load.time_range_ms]) == ("sample", ["2010", "2019"])

    titles = Counter(row["title"] for row in stored(master, "catalogue"))
    assert [titles[title] for title in ("Toy Story", "The Matrix", "Amélie", "King Kong")] == [1, 1, 1, 2]
    imdb_ids = [row["imdb_id"] for row in stored(master, "catalogue") if row["imdb_id"]]
    assert len(set(imdb_ids)) == len(imdb_ids)
    assert ingest(master, [write_sample(tmp_path / "second")], origin="sample").load is None
