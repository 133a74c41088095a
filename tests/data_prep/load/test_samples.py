"""Each case of the three expected.json files in samples/, and the public data sets, as far as master data."""

import json

import pytest
from click.testing import CliRunner

from reelrank.cli.main import cli
from reelrank.data_prep.load.ingest import ingest
from tests.data_prep.support import REAL_DATA, SAMPLES, needs_real_data, stored

CASES = {
    name: case | {"folder": folder}
    for folder in (SAMPLES, SAMPLES / "reported", SAMPLES / "exported")
    for name, case in json.loads((folder / "expected.json").read_text()).items()
}


def catalogue(master):
    """Each movie's latest word on each field."""
    movies = {}
    for row in sorted(stored(master, "catalogue"), key=lambda row: row["movie_id"] is None):
        if row["movie_id"]:
            targets = [movies.setdefault(row["movie_id"], dict.fromkeys(row))]
        else:
            targets = [movie for movie in movies.values() if movie["imdb_id"] == row["imdb_id"]]
        for movie in targets:
            movie.update({field: value for field, value in row.items() if value is not None})
    return movies


def statistics(master, movie_id):
    events = [
        event for event in stored(master, "events") if event["movie_id"] == movie_id and event["steps"] is not None
    ]
    latest = {event["user_id"]: event["steps"] for event in sorted(events, key=lambda event: event["time_ms"])}
    ratings = [master.manifest().scale.ratings[steps] for steps in latest.values()]
    return {"count": len(ratings), "average": round(sum(ratings) / len(ratings), 4) if ratings else None}


@pytest.mark.parametrize("name", CASES)
def test_a_sample_gives_its_result(master, monkeypatch, name):
    case = CASES[name]
    monkeypatch.chdir(case["folder"])
    for arguments in case["ingest"]:
        before = master.manifest().loads
        result = CliRunner().invoke(cli, ["--home", str(master.home.root), "ingest", *arguments, "--json"])
    if "refused" in case:
        assert (result.exit_code, master.manifest().loads) == (1, before)
        assert case["refused"] in result.stderr.splitlines()[-1]
        return
    assert result.exit_code == 0, result.stderr
    assert json.loads(result.stdout)["ratings"] == case["ratings"]
    movies = catalogue(master)
    for movie_id, expected in case["movies"].items():
        found = movies.get(movie_id, {}) | statistics(master, movie_id)
        wanted = {field: sorted(value) if field == "genres" else value for field, value in expected.items()}
        assert {field: found[field] for field in expected} == wanted, movie_id


@needs_real_data
@pytest.mark.parametrize(
    ("folder", "rows"),
    [
        ("ml-latest-small", {"ratings": 100_836, "movies": 9_742, "links": 9_742, "tags": 3_683}),
        ("movietweetings-100k", {"ratings": 100_000, "movies": 10_506}),
        ("suosikki", {"ratings": 1_570}),
    ],
)
def test_a_public_data_set_loads_with_every_row_accounted_for(master, folder, rows):
    tallies = ingest(master, [REAL_DATA / folder]).tallies
    assert {subject: tally.accepted + tally.duplicates for subject, tally in tallies.items() if tally.read} == rows
    assert stored(master, "quarantine") == []
    assert len(stored(master, "events")) == tallies["ratings"].accepted
