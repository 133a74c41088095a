import json
import os
import re
import subprocess
import sys

import pytest

from reelrank.data_prep.formats.ratings import Ratings
from reelrank.data_prep.formats.registry import with_plugins
from reelrank.domain.errors import ReelrankError
from tests.data_prep.formats.suite import FORMATS_PAGE
from tests.data_prep.support import write

EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", FORMATS_PAGE.with_name("python.md").read_text())
[DOCUMENTED] = [example for example in EXAMPLES if "class Arrows" in example]


def install(folder, code):
    write(folder / "arrow_votes.py", code)
    write(folder / "arrow_votes-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: arrow-votes\nVersion: 1.0\n")
    write(folder / "arrow_votes-1.0.dist-info/entry_points.txt", "[reelrank.formats]\narrows = arrow_votes:Arrows\n")


def run(folder, *arguments):
    command = [sys.executable, "-c", "from reelrank.cli.main import main; main()", "--home", folder / "home"]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run([*command, *arguments], capture_output=True, text=True, env=environment)


def test_the_manuals_plugin_is_used_by_ingest(tmp_path):
    install(tmp_path, DOCUMENTED)
    result = run(tmp_path, "ingest", write(tmp_path / "votes", "ann->2->4.5\nbo->2->3\nbo->3->9\n"), "--json")
    assert json.loads(result.stdout)["ratings"] == {"read": 3, "accepted": 2, "duplicates": 0, "rejected": 1}


def test_a_broken_plugin_gives_no_traceback(tmp_path):
    install(tmp_path, "import absent_library")
    assert run(tmp_path, "ingest", "--help").stderr.startswith("Error: The format plugin arrows")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent_library", "No module named 'absent_library'"),
        ("class Arrows: pass", "not a subclass of Format"),
        (DOCUMENTED.replace('"arrows"', '"ratings"'), "already a format named ratings"),
        (DOCUMENTED.replace('"ratings"', '"votes"'), "subject must be"),
        (DOCUMENTED.replace("file_names", "names"), "no file_names"),
    ],
    ids=["import", "class", "name", "subject", "attribute"],
)
def test_a_broken_plugin_is_named_with_the_cause(tmp_path, monkeypatch, code, cause):
    install(tmp_path, code)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ReelrankError, match=f"plugin arrows .*{cause}.* package arrow-votes"):
        with_plugins([Ratings()])
    sys.modules.pop("arrow_votes", None)
