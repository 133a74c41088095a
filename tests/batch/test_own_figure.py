"""Follows docs/how-to/add-a-figure.md, with its code as printed, in a copy of the folders that it changes."""

import re
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest

from reelrank import app, features, hql
from reelrank.batch.rebuild import rebuild
from tests.support.films import MOVIES
from tests.support.loading import load

GUIDE = (Path(__file__).parents[2] / "docs/how-to/add-a-figure.md").read_text()


@pytest.fixture
def followed(tmp_path, monkeypatch):
    shutil.copytree(hql.FOLDER, tmp_path / "reelrank/hql")
    for name, replaced, code in re.findall(r"```\w+\n(?:#|--) ([\w/.]+)(?:, .* sets (\w+))?\n((?s:.*?))```", GUIDE):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(re.sub(rf"(?m)^{replaced} = .*\n", code, path.read_text()) if replaced else code)
    changed = {"__name__": hql.__name__}
    exec((tmp_path / "reelrank/hql/__init__.py").read_text(), changed)
    for name in "RANKINGS", "PATHS", "NAMES":
        monkeypatch.setattr(hql, name, changed[name])
    monkeypatch.setattr(hql, "FOLDER", tmp_path / "reelrank/hql")
    monkeypatch.setattr(features, "__path__", [*features.__path__, str(tmp_path / "reelrank/features")])
    package = "reelrank.features." + re.search(r'Add `"(\w+)"` to `FEATURE_NAMES`', GUIDE)[1]
    monkeypatch.setattr(app, "FEATURES", [*app.FEATURES, import_module(package).FEATURE])
    yield
    for name in [name for name in sys.modules if name.startswith(package)]:
        del sys.modules[name]


def test_the_guide_gives_a_figure_as_of_the_last_batch(spark, site, master, followed):
    path, printed = re.search(r"\$ curl localhost:8000(\S+)\n(.*)", GUIDE).groups()
    regulars = dict(zip("abcde", [4.0, 4.0, 4.0, 4.0, 4.5], strict=True))
    others = [(user, str(movie), 3.0, 1) for user in regulars for movie in range(100, 119)]
    votes = [(user, "1", rating, 1) for user, rating in regulars.items()]
    load(master, MOVIES, [*others, *votes, ("casual", "1", 0.5, 1), ("a", "2", 1.0, 1)])
    site.publish(MOVIES)
    client = app.create_app(site.settings).test_client()
    assert client.get(path).status_code == 503

    try:
        rebuild(spark, site.runtime)
    finally:
        spark.sql("DROP TABLE IF EXISTS regulars_averages")  # the session is shared
    assert client.get(path).text == printed
    assert client.get(path.replace("/1/", "/2/")).json == {"average": None}
    assert client.get(path.replace("/1/", "/unknown/")).status_code == 404
    site.send(("a", "1", 0.5))
    site.drain()
    assert client.get(path).text == printed
