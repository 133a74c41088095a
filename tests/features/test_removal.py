"""Deleting a feature's folder and its line in feature_list.py removes the feature and breaks nothing else."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import reelrank
from reelrank.feature_list import FEATURE_NAMES
from tests.webapp.catalogue import MOVIES, VOTES

DEPENDENTS = {"recommend": ["experiments", "abuse"]}  # which import it

# By what they belong to. Those that begin with a slash are pages, and the rest are commands.
USES = {
    "core": [
        "--help",
        "tidy",
        "backup home.tar",
        "/movie_ratings?movie_id=1",
        "/movie_rankings",
        "/movie_ratings",
        "/api/rankings",
    ],
    "recommend": ["models list", "/for_you"],
    "experiments": ["experiment --help"],
    "abuse": ["monitor --help", "alerts exclude --help"],
    "export": ["export --help"],
    "reviews": ["reviews rejected", "/reviews?product_id=1"],
    "members": ["user export u0", "user erase u1 --yes", "/me"],
    "editing": ["movies hide 2", "/edit"],
    "charts": ["/api/movies/1/timeline", "/shelves"],
    "seo": ["/robots.txt", "/sitemap.xml"],
    "follow": ["follow --help"],
    "dashboard": ["/dashboard", "/metrics"],
}

# One process tries them all, since starting it is what takes the time.
TRY_EACH = """
import json
import sys

from click.testing import CliRunner

from reelrank.app import create_app, load_settings
from reelrank.cli.main import cli

client = create_app(load_settings()).test_client()


def outcome(use):
    if use.startswith("/"):
        response = client.get(use)
        return {200: "works", 404: "gone"}.get(response.status_code, response.status)
    result = CliRunner().invoke(cli, use, catch_exceptions=False)
    return "works" if result.exit_code == 0 else "gone" if "No such command" in result.output else result.output


print(json.dumps({use: outcome(use) for use in sys.argv[1:]}))
"""


def copy_without(names, folder):
    package = shutil.copytree(Path(reelrank.__file__).parent, folder / "reelrank")
    lines = (package / "feature_list.py").read_text().splitlines(keepends=True)
    for name in names:
        shutil.rmtree(package / "features" / name)
        lines.remove(f'    "{name}",\n')
    (package / "feature_list.py").write_text("".join(lines))


@pytest.mark.cluster  # for its time alone: each case compiles the package anew
@pytest.mark.parametrize("name", FEATURE_NAMES)
def test_the_rest_works_without_a_feature(site, tmp_path, name):
    site.publish(MOVIES, VOTES)
    removed = [name, *DEPENDENTS.get(name, [])]
    copy_without(removed, tmp_path)
    expected = {
        use: "gone" if owner in removed else "works" for owner in ("core", *FEATURE_NAMES) for use in USES[owner]
    }
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "REELRANK_HOME": str(site.settings.home)}
    result = subprocess.run(
        [sys.executable, "-c", TRY_EACH, *expected], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == expected
