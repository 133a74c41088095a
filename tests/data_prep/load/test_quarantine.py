import csv
import json

import pytest
from click.testing import CliRunner

from reelrank.batch.archive import archive_log
from reelrank.cli.main import cli
from reelrank.eventlog.base import Message
from tests.data_prep.support import stored
from tests.support.films import MOVIES

RATINGS = """Member;Film;Stars;Date
a;1;4;20191225
b;1;four;20191225
c;=1+1;4,5;someday
d;1;3;20191226
e;1;3;20191226
"""


@pytest.fixture
def reelrank(settings):
    def run(*arguments, status=0):
        result = CliRunner().invoke(cli, ["--home", str(settings.home), *map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return run


def stored_votes(master):
    load = master.manifest().loads[-1]
    rows = [
        row for name in load.files["events"] for row in master.storage.read("events", load.segment, name).to_pylist()
    ]
    return sorted((row["user_id"], row["movie_id"], row["steps"], row["time_ms"]) for row in rows)


def test_rejected_rows_of_a_file_and_the_stream_are_listed_corrected_and_ingested_again(
    reelrank, site, master, tmp_path
):
    (tmp_path / "club.csv").write_text(RATINGS)
    load = reelrank("ingest", tmp_path / "club.csv", "--json")["load"]
    site.publish(MOVIES)
    site.log.append([Message(b"k", b'{"type":"rating","user_id":7,"movie_id":2,"rating":"5","time_ms":1600000000005}')])
    site.drain()

    listed = reelrank("quarantine", "list", "--json")
    assert [(row["load"], row["source"], row["position"], row["reason"]) for row in listed] == [
        (load, str(tmp_path / "club.csv"), 3, "bad_rating"),
        (load, str(tmp_path / "club.csv"), 4, "bad_time"),
        (None, "log partition 0", 0, "malformed"),
    ]
    assert "b;1;four;20191225" in reelrank("quarantine", "list", "--reason", "bad_rating")
    archive_log(master, site.log)
    assert [row["id"] for row in reelrank("quarantine", "list", "--json")] == [row["id"] for row in listed]

    exported = tmp_path / "corrected.csv"
    reelrank("quarantine", "export", exported)
    assert "exists" in reelrank("quarantine", "export", exported, status=1)
    assert [row["movie_id"] for row in csv.DictReader(exported.read_text().splitlines())] == ["1", "'=1+1", "2"]
    exported.write_text(exported.read_text().replace('"four"', "4"))

    report = reelrank("quarantine", "retry", exported, "--json")
    assert report["ratings"] == {"read": 3, "accepted": 2, "duplicates": 0, "rejected": 1}
    assert stored_votes(master) == [("7", "2", 9, 1_600_000_000_005), ("b", "1", 7, 1_577_232_000_000)]
    assert [(row["load"], row["reason"]) for row in reelrank("quarantine", "list", "--json")] == [
        (report["load"], "bad_time")
    ]


def test_retrying_an_ordinary_file_points_to_ingest(reelrank, tmp_path):
    (tmp_path / "club.csv").write_text(RATINGS)
    assert "quarantine export" in reelrank("quarantine", "retry", tmp_path / "club.csv", status=1)


def test_a_row_that_was_rescaled_comes_back_on_the_sites_scale(reelrank, master, tmp_path):
    (tmp_path / "stars.csv").write_text("user,movie,rating,timestamp\na,1,4.5,1000\n")
    (tmp_path / "ten.csv").write_text("user,movie,rating,timestamp\nb,1,10,1000\nc,1,9,1000\nd,1,4,oops\n")
    reelrank("ingest", tmp_path / "stars.csv")
    reelrank("ingest", tmp_path / "ten.csv", "--scale", "1:10:1", "--rescale")
    reelrank("quarantine", "export", fixes := tmp_path / "fixes.csv")
    fixes.write_text(fixes.read_text().replace('"oops"', "2000"))
    assert "site's scale" in reelrank("quarantine", "retry", fixes, "--scale", "1:10:1", "--rescale", status=1)
    reelrank("quarantine", "retry", fixes)
    assert stored_votes(master) == [("d", "1", 3, 2_000_000)]  # two stars


def test_a_new_home_can_take_ratings_onto_another_scale(reelrank, master, tmp_path):
    (stars := tmp_path / "stars.csv").write_text("user,movie,rating,timestamp\na,1,4.5,1000\n")
    assert "MIN:MAX:STEP" in reelrank("ingest", stars, "--home-scale", "ten", status=1)
    reelrank("ingest", stars, "--scale", "0.5:5:0.5", "--home-scale", "1:10:1", "--rescale")
    assert (str(master.manifest().scale), stored_votes(master)) == ("1:10:1", [("a", "1", 8, 1_000_000)])
    assert "is 1:10:1 already" in reelrank("ingest", stars, "--home-scale", "1:5:1", status=1)


def test_a_retried_movie_or_user_keeps_all_its_fields(reelrank, master, tmp_path):
    (movies := tmp_path / "movies.csv").write_text(
        "movieId,title,year,type,Age,Titel\n1,Heat,1995,movie,16,\n2,Up,2009,movie,0,Oben\n3,,2008,episode,12,Pilot\n"
    )
    (users := tmp_path / "users.csv").write_text("userId,country,Plan\na,DE,free\nb,FR,free\n,GB,gold\n")
    reelrank("ingest", movies, "--column", "attributes.age=Age", "--column", "titles.de=Titel")
    reelrank("ingest", users)
    for subject, mended in ("movies", {"title": "Pilot"}), ("users", {"user_id": "c"}):
        reelrank("quarantine", "export", fixes := tmp_path / f"{subject}-fixes.csv", "--subject", subject)
        [row] = csv.DictReader(fixes.read_text().splitlines())
        with fixes.open("w", newline="") as file:
            csv.writer(file).writerows([row, (row | mended).values()])
        reelrank("quarantine", "retry", fixes)
    movie, user = stored(master, "catalogue")[-1], stored(master, "user_profiles")[-1]
    assert (movie["year"], movie["type"], movie["attributes"]) == (2008, "episode", '{"age":12}')
    assert (movie["titles"], user["user_id"], user["other"]) == ([("de", "Pilot")], "c", [("Plan", "gold")])
