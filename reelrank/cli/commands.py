"""Every command, the core's and the features'. Each is imported only when it is named."""

import ast
from functools import cache
from importlib.abc import InspectLoader
from importlib.util import find_spec

import click

from reelrank.feature import Lazy
from reelrank.feature_list import FEATURES

# By their module.
_CORE_COMMANDS = {
    "files": "enrich ingest prep replay",
    "jobs": "audit batch sql stream submit",
    "api_keys": "keys",
    "loads": "loads",
    "maintenance": "backup move restore tidy",
    "alerts": "alerts",
    "runs": "runs",
    "status": "status",
    "quarantine": "quarantine",
    "services": "services",
    "site": "demo serve up worker",
}
COMMANDS = {
    name: Lazy(__package__, f"{module}:{name}") for module, names in _CORE_COMMANDS.items() for name in names.split()
} | {name: command for feature in FEATURES for name, command in feature.commands.items()}


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for name in COMMANDS if " " not in name)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = COMMANDS[cmd_name].load()
        for name, added in COMMANDS.items():
            if isinstance(command, click.Group) and name.startswith(f"{cmd_name} "):
                command.add_command(added.load())
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        listed = [click.Command(name, help=_help_text(COMMANDS[name])) for name in self.list_commands(ctx)]
        click.Group(commands=listed).format_commands(ctx, formatter)


def _help_text(command: Lazy) -> str | None:
    """From the source, since importing every command takes over a second. One without a docstring is imported."""
    module, function = command.name.split(":")
    return _docstrings(f"{command.package}.{module}").get(function) or command.load().help


@cache
def _docstrings(module: str) -> dict[str, str | None]:
    loader = spec.loader if (spec := find_spec(module)) else None
    source = loader.get_source(module) if isinstance(loader, InspectLoader) else None
    return {
        node.name: ast.get_docstring(node) for node in ast.parse(source or "").body if isinstance(node, ast.FunctionDef)
    }
