import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from reelrank import hql
from reelrank.cli.main import COMMANDS, cli
from reelrank.settings import Settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_setting_and_table_is_documented():
    first_cells = " ".join(re.findall(r"^\|[^|]+\|", "".join(page.read_text() for page in PAGES), re.MULTILINE))
    names = *Settings.model_fields, *hql.MASTER_TABLES, *hql.DERIVED
    assert [name for name in names if f"`{name}`" not in first_cells] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_tests_exist(page):
    text = page.read_text()
    targets = [page.parent / link for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    targets += [ROOT / path for path in re.findall(r"`(tests/[^`]+)`", text)]
    assert [target for target in targets if not target.exists()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_a_place_in_the_docs(command):
    assert CliRunner().invoke(cli, [command, "--help"]).exit_code == 0
    assert any(re.search(rf"(reelrank|make) {command}\b", page.read_text()) for page in PAGES)
