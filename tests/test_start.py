"""A command imports only what it uses, since imports are most of a quick command's time."""

import re
import subprocess
import sys

import click
import pytest

from reelrank.cli.main import cli

FOR_DATA = {"pandas", "pyspark", "flask", "requests", "rapidfuzz", "lightgbm", "duckdb"}
FOR_NUMBERS = {"numpy", "pyarrow", "scipy"}
FOR_ANY_SITE = {"pydantic", "sqlalchemy"}


@pytest.mark.parametrize(
    ("words", "unused"),
    [
        ("--help", FOR_DATA | FOR_NUMBERS | FOR_ANY_SITE),
        ("loads list", FOR_DATA | FOR_NUMBERS),
        ("backup --help", {"pandas"}),
        ("status", FOR_DATA | {"scipy"}),
    ],
)
def test_a_quick_command_imports_no_library_that_it_does_not_use(runtime, words, unused):
    command = [sys.executable, "-X", "importtime", "-m", "reelrank", "--home", runtime.home.root, *words.split()]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"\| +(\w+)$", report, re.MULTILINE))
    assert "click" in imported
    assert imported & unused == set()


def test_a_web_worker_starts_without_the_libraries_that_read_files(settings):
    script = "import sys; from reelrank.app import *; create_app(load_settings(home=sys.argv[1])); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script, settings.home], text=True).split()
    assert {"flask", "pandas", "pyarrow", "pyspark"}.intersection(imported) == {"flask"}


def test_the_list_of_commands_is_what_importing_them_would_give():
    context, read, imported = click.Context(cli), click.HelpFormatter(width=300), click.HelpFormatter(width=300)
    cli.format_commands(context, read)
    click.Group.format_commands(cli, context, imported)
    assert "hit-rate" in read.getvalue()
    assert read.getvalue() == imported.getvalue()
