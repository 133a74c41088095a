"""`make docs`: writes the command reference and the settings reference from the code."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from pydantic import SecretStr
from pydantic.fields import FieldInfo

from reelrank.app import Settings
from reelrank.cli.main import cli

REFERENCE = Path(__file__).parent / "reference"
NOTICE = "<!-- Written by `make docs`. To change it, edit the code or docs/generate.py. -->"

COMMANDS_INTRODUCTION = """\
# Commands

This page holds what `reelrank COMMAND --help` prints, for every command. The options of `reelrank` itself go before
the command's name:

```sh
reelrank --home /srv/site batch --json
```"""

SETTINGS_INTRODUCTION = """\
# Settings

You can give a setting in the file `reelrank.toml` in the home:

```toml
prior_votes = 50
trusted_proxies = ["10.0.0.0/8"]

[spark_conf]
"spark.sql.shuffle.partitions" = "64"
```

You can also give it as an environment variable, whose name is `REELRANK_` and the setting's name in capitals. There,
a list is separated by commas, and a table is written as JSON:

```sh
export REELRANK_PRIOR_VOTES=50
export REELRANK_TRUSTED_PROXIES=10.0.0.0/8,192.168.0.1
export REELRANK_SPARK_CONF='{"spark.sql.shuffle.partitions": "64"}'
```

A few settings have a flag too, such as `--home` and `--port`. A flag overrides the environment, and the environment
overrides the file. The [guides](../README.md#how-to-guides) show the settings in use."""

BOUNDS = {"minimum": "at least", "exclusiveMinimum": "over", "maximum": "at most", "exclusiveMaximum": "under"}


def pages() -> dict[Path, str]:
    return {
        REFERENCE / "commands.md": page(COMMANDS_INTRODUCTION, *command_blocks()),
        REFERENCE / "settings.md": page(SETTINGS_INTRODUCTION, *setting_blocks()),
    }


def page(*blocks: str) -> str:
    return "\n\n".join([NOTICE, *blocks]) + "\n"


def table(*rows: tuple[str, ...]) -> str:
    header, *body = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body])


def command_blocks() -> Iterator[str]:
    root, *contexts = walk(click.Context(cli, info_name="reelrank"))
    yield options_table(root)
    summaries = (
        (f"[`{context.info_name}`](#reelrank-{context.info_name})", context.command.get_short_help_str(limit=200))
        for context in contexts
        if context.parent is root
    )
    yield table(("Command", "What it does"), *summaries)
    for context in contexts:
        command = context.command
        yield f"{'##' if context.parent is root else '###'} {context.command_path}"
        yield f"```text\n{' '.join([context.command_path, *command.collect_usage_pieces(context)])}\n```"
        yield inspect.cleandoc(command.help or "").replace("\b\n", "")
        if options := options_table(context):
            yield options


def walk(context: click.Context) -> Iterator[click.Context]:
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            yield from walk(click.Context(group.get_command(context, name), info_name=name, parent=context))


def options_table(context: click.Context) -> str:
    rows = []
    for option in context.command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            usage, meaning = record
            if isinstance(option.type, click.Choice):  # a long list of choices would squeeze the other column
                usage = f"{option.opts[0]} CHOICE"
                meaning = f"One of {', '.join(f'`{choice}`' for choice in option.type.choices)}. {meaning}"
            rows.append((f"`{usage}`", " ".join(meaning.split())))
    return table(("Option", "Meaning"), *rows) if rows else ""


def setting_blocks() -> Iterator[str]:
    """A section for each class that declares settings, named after it."""
    schemas = Settings.model_json_schema()["properties"]
    for section in Settings.__mro__:
        declared = [name for name in inspect.get_annotations(section) if name in Settings.model_fields]
        if declared:
            yield f"## {section.__name__.removesuffix('Settings') or 'General'} settings"
            fields = ((name, Settings.model_fields[name]) for name in declared)
            rows = (
                (f"`{name}`", default(field), allowed(schemas[name]), field.description or "") for name, field in fields
            )
            yield table(("Setting", "Default", "Allowed", "Meaning"), *rows)


def default(field: FieldInfo) -> str:
    value = field.get_default(call_default_factory=True)
    if isinstance(value, SecretStr):
        value = value.get_secret_value()
    if value in (None, [], {}):
        return "none"
    return f"`{value if isinstance(value, str | Path) else json.dumps(value)}`"


def allowed(schema: dict[str, Any]) -> str:
    bounds = {bound: f"{schema[bound]:,}" for bound in BOUNDS if bound in schema}
    if bounds.keys() == {"minimum", "maximum"}:
        return " to ".join(bounds.values())
    choices = [f"`{choice}`" for choice in schema.get("enum", ())]
    return ", ".join(choices or [f"{BOUNDS[bound]} {value}" for bound, value in bounds.items()])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
