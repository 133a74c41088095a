import json
import re
import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner

from reelrank import hql
from reelrank.app import Settings
from reelrank.cli.commands import COMMANDS
from reelrank.cli.main import cli

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """Each local link's file and anchor."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_pages_are_current():
    pages = runpy.run_path(str(DOCS / "generate.py"))["pages"]()
    assert [path.name for path, text in pages.items() if path.read_text() != text] == [], "Run `make docs`."


def test_every_setting_has_a_description():
    assert [name for name, field in Settings.model_fields.items() if not field.description] == []


def test_every_setting_and_table_is_documented():
    first_cells = " ".join(re.findall(r"^\|[^|]+\|", "".join(page.read_text() for page in PAGES), re.MULTILINE))
    names = *Settings.model_fields, *hql.NAMES
    assert [name for name in names if f"`{name}`" not in first_cells] == []


def test_every_public_name_is_listed():
    names = json.loads((ROOT / "tests/release/homes/format-2.surface.json").read_text())["names"]
    listed = (DOCS / "reference/python.md").read_text()
    assert [name for name in names if f"`{name}`" not in listed] == []


@every_page
def test_links_and_named_files_exist(page):
    targets = [target for target, _ in links(page)]
    targets += [ROOT / path for path in re.findall(r"`((?:tests|reelrank|docs)/[^`]+)`", prose(page))]
    assert [target for target in targets if not target.exists()] == []


@every_page
def test_anchors_exist(page):
    assert [
        f"{target.name}#{anchor}" for target, anchor in links(page) if anchor and anchor not in anchors(target)
    ] == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert {*DOCS.rglob("*.md")} - {target for target, _ in links(index)} == {index}


def test_pages_that_the_source_names_exist():
    sources = [ROOT / "compose.yaml", *ROOT.glob("reelrank/**/*.py"), *ROOT.glob("benchmarks/*.py")]
    named = {path for source in sources for path in re.findall(r"docs/[\w/-]+\.md", source.read_text())}
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_a_place_in_the_docs(command):
    assert CliRunner().invoke(cli, [*command.split(), "--help"]).exit_code == 0
    written_by_hand = (page for page in PAGES if page.name != "commands.md")
    assert any(re.search(rf"(reelrank|make) {command}\b", page.read_text()) for page in written_by_hand)
