"""All that a release offered is still there and means the same. There may be more."""

import json
from contextlib import closing

import pytest

from reelrank.app import load_settings
from tests.release.product import Client, Product
from tests.release.questions import HOMES, PUBLIC_NAMES, VERSIONS, owner_key, served_surface, unpacked_home
from tests.support.films import MOVIES
from tests.support.site import Site
from tests.support.web_app import served_here

MAY_GROW = {"choices", "enum", "labels", "members", "methods", "statuses"}
# Each has its step in CHANGELOG.md.
CHANGED = {
    "commands / reelrank batch / parameters / --full is gone",
    "settings / keep_alive_seconds / default was 2 and is 10",
    "settings / review_keyless_report_hides / default was True and is False",
}

# Written against the release's docs/formats.md and docs/enrichment.md.
PLUGIN = """
from reelrank.data_prep.enrichment.step import InvalidAnswer
from reelrank.data_prep.formats.base import TableFormat
from reelrank.data_prep.formats.lines import LineFormat


class Arrows(LineFormat):
    name, subject, file_names, example = "arrows", "ratings", (), "ann->2->4.5"
    shape, separator, fields = r".+->.+->.+", "->", ("user_id", "movie_id", "rating")


class Verdicts(TableFormat):
    name, subject, file_names, example = "verdicts", "ratings", (), "who,what,verdict"
    required = {"user_id": ("who",), "movie_id": ("what",), "rating": ("verdict",)}


class Birthdays:
    subject = "user"

    def __init__(self, settings):
        assert settings.enrich_limit

    def look_up(self, subject_id):
        if subject_id == "bob":
            raise InvalidAnswer("no such day")
        return {"age": 34} if subject_id == "ann" else None
"""
ENTRY_POINTS = """
[reelrank.formats]
arrows = my_package:Arrows
verdicts = my_package:Verdicts
[reelrank.enrichers]
birthdays = my_package:Birthdays
"""


def losses(old, new, path=()):
    if isinstance(old, dict) and old.get("type") == "string" and new.get("type") == "array" and "query " in path[-1]:
        new = new | new["items"] | {"default": old.get("default")}  # it may now be repeated, and is sent as before
    if isinstance(old, dict) and isinstance(new, dict) and path[-1:] != ("default",):
        for key, value in old.items():
            if key in new:
                yield from losses(value, new[key], (*path, key))
            else:
                yield f"{' / '.join((*path, key))} is gone"
        if path[-1:] == ("parameters",):
            needed = (key for key in new if key not in old and new[key]["required"])
            yield from (f"{' / '.join((*path, key))} is new and required" for key in needed)
    elif not (set(old) <= set(new) if path[-1] in MAY_GROW else old == new):
        yield f"{' / '.join(path)} was {old!r} and is {new!r}"


@pytest.mark.parametrize("version", VERSIONS, ids="format {}".format)
def test_nothing_is_gone_or_changed(product, version, tmp_path):
    """Without the batch that an upgrade starts, which test_old_homes.py waits for."""
    recorded = json.loads((HOMES / f"format-{version}.surface.json").read_text())
    settings = load_settings(home=unpacked_home(version, tmp_path))
    with closing(Site(settings)) as site:
        site.publish(MOVIES)
    with served_here(settings) as serving, Client(f"http://127.0.0.1:{serving.port}", owner_key(version)) as client:
        surface = served_surface(client) | product.ask(settings.home, "surface", *PUBLIC_NAMES)
    assert set(losses(recorded, surface)) - CHANGED == set()


def test_a_plugin_for_the_release_still_works(tmp_path):
    (tmp_path / "my_package.py").write_text(PLUGIN)
    (installed := tmp_path / "my_package-1.0.dist-info").mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: my-package\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text(ENTRY_POINTS)
    (tmp_path / "arrows.txt").write_text("ann->2->4.5\nbob->2->3\n")
    (tmp_path / "verdicts.csv").write_text("who,what,verdict\ncy,2,1\n")
    with closing(Product(tmp_path, plugins=tmp_path)) as product:
        home = tmp_path / "home"
        assert product.json(home, "ingest arrows.txt verdicts.csv")["ratings"]["accepted"] == 3
        outcomes = product.json(home, "enrich")["steps"]["birthdays"]
    assert [outcomes[name] for name in ("found", "invalid", "missing", "failed")] == [1, 1, 1, 0]
