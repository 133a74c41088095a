from contextlib import nullcontext

import pytest

from reelrank.app import create_app, load_settings
from reelrank.batch import rebuild as batch
from reelrank.data_prep.load.ingest import ingest
from reelrank.domain.errors import ReelrankError
from reelrank.domain.events import Profile
from reelrank.domain.times import now_ms
from reelrank.ops.undo import undo_load
from tests.data_prep.support import write
from tests.support.films import MOVIES
from tests.support.loading import load

USERS = range(60)


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"segments": ["plan", "nickname"]})


def test_any_column_of_a_file_is_a_segment_unless_it_names_people(spark, site, master, tmp_path, monkeypatch):
    def plans():
        results = client.get("/api/movies/1/breakdown?by=plan").json["results"]
        return {row["segment"]: row["count"] for row in results}

    load(master, MOVIES, [(str(user), "1", 4.0, 1) for user in USERS])
    lines = "".join(f"{user},{'gold' if user < 20 else 'free'},n{user}\n" for user in USERS)
    ingest(master, [write(tmp_path / "profiles.csv", f"userId,Plan,Nickname\n{lines}")])
    wrong = ingest(master, [write(tmp_path / "members.csv", "id,plan\n0,free\n1,free\n")]).load
    monkeypatch.setattr(site.runtime, "spark", lambda _: nullcontext(spark))
    with pytest.raises(ReelrankError, match="nickname has so many values that it names people: 60 among 60 users"):
        batch.run_batch(site.runtime)
    client = create_app(site.settings).test_client()
    assert "names people" in client.get("/api/movies/1/breakdown?by=nickname").json["message"]
    assert spark.table("segment_counts").select("field").distinct().collect() == [("plan",)]

    site.log.send([Profile("59", {"plan": "gold"}, now_ms(), now_ms()), Profile("58", {"plan": "gold"}, 1, 1)])
    site.drain()
    assert plans() == {"free": 41, "gold": 19}
    assert client.get("/api/users/59").json["profile"] == {"nickname": "n59", "plan": "gold"}
    undo_load(master, wrong, keeps_scale=True)
    assert batch.run_batch(site.runtime).asked_segments == {"plan", "nickname"}
    assert plans() == {"free": 39, "gold": 21}


def test_the_setting_is_read_as_names_of_fields():
    assert load_settings(segments="Country, birth-year country").segments == ["country", "birth_year"]
    with pytest.raises(ReelrankError, match="email has so many values that it names people"):
        load_settings(segments="country,Email")
