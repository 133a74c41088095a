import shutil
from unittest.mock import Mock

import pytest
from sqlalchemy import func, select

from reelrank.app import create_app, load_settings, open_runtime
from reelrank.db.tables import documents, metadata, runs
from reelrank.features.recommend.parts import open_registry
from reelrank.ops.backup import move
from tests.features.reviews.support import client_for, post
from tests.release.questions import HOMES, LISTINGS
from tests.support.commands import invoke, invoke_json
from tests.support.servers import with_exports


class Crash(BaseException):
    pass


@pytest.fixture
def laptop(tmp_path):
    """It has a little of everything, and is of format 1."""
    shutil.unpack_archive(HOMES / "format-1.tar.xz", tmp_path / "laptop")
    return load_settings(home=tmp_path / "laptop" / "home")


@pytest.fixture
def moving(laptop, postgres_settings, s3):
    place = f"{s3['REELRANK_WAREHOUSE']}/{postgres_settings.db.get_secret_value()[-12:]}"
    return with_exports(laptop, s3, db=postgres_settings.db, warehouse=place)


def row_counts(settings):
    tables = [table for table in metadata.sorted_tables if table not in (documents, runs)]
    with open_runtime(settings) as runtime:
        return {table.name: runtime.database.query(select(func.count()).select_from(table))[0][0] for table in tables}


def answers(settings):
    lines = [*LISTINGS, "user export ann", "user export waiting", "user export gone"]
    return {line: invoke_json(settings, *line.split()) for line in lines}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_a_move_that_is_killed_and_run_again_brings_everything_to_a_new_home(laptop, moving, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Crash):  # noqa: PT012
        patch.setattr(move, "write_document", Mock(side_effect=Crash))
        invoke(moving, "move", "--no-batch")
    assert "reelrank move" in invoke(moving, "tidy", status=1).stderr
    assert [invoke_json(moving, "move", "--no-batch")["moved"] for _ in range(2)] == [True, False]

    before, counts, secret = answers(laptop), row_counts(laptop), create_app(laptop).config["SECRET_KEY"]
    model = contents(laptop.home / "models" / "blend-1")
    shutil.rmtree(laptop.home)
    elsewhere = moving.model_copy(update={"home": tmp_path / "elsewhere"})
    assert (answers(elsewhere), row_counts(elsewhere)) == (before, counts)
    assert create_app(elsewhere).config["SECRET_KEY"] == secret
    with open_runtime(elsewhere) as runtime:
        registry = open_registry(runtime)
        assert contents(registry.folder(registry.live())) == model != {}
        assert int(registry.register("als", {}).label.removeprefix("als-")) > counts["model_versions"]
    assert post(client_for(elsewhere)) > 1_000_000_001


def test_a_database_that_holds_a_site_is_not_overwritten(moving, tmp_path):
    (tmp_path / "ratings.csv").write_text("userId,movieId,rating,timestamp\nann,1,4,1000\n")
    invoke(moving.model_copy(update={"home": tmp_path / "other"}), "ingest", tmp_path / "ratings.csv")
    assert "holds a site already" in invoke(moving, "move", status=1).stderr


def test_the_files_alone_can_move(laptop, tmp_path):
    before, moved = answers(laptop), laptop.model_copy(update={"warehouse": str(tmp_path / "shared")})
    assert "nowhere to move" in invoke(laptop, "move", status=1).stderr
    invoke(moved, "move", "--no-batch")
    shutil.rmtree(laptop.home / "master")
    assert answers(moved) == before
