"""The `reelrank` command."""

import errno
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

import click

from reelrank import __version__
from reelrank.domain.errors import ReelrankError
from reelrank.ops.supervisor import end_with_supervisor

# Each is the function of that name in the module of that name. Importing on demand keeps Spark out of the rest.
COMMANDS = sorted(
    module.name.replace("_", "-")
    for module in iter_modules(import_module("reelrank.cli").__path__)
    if module.name not in ("main", "shared")
)

# As the system, SQLite and Java each word it.
_FULL_DISK_SIGNS = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "disk is full", "disk I/O error")
_FULL_DISK_REMEDY = "The disk seems to be full. Nothing stored is damaged: free some space, and run this again."


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = cmd_name.replace("-", "_")
        return getattr(import_module(f"reelrank.cli.{name}"), name) if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _as_messages():  # --help imports every command, and with them any plugin
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _as_messages():
            return super().invoke(ctx)


@contextmanager
def _as_messages() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly, as `| head` expects
    except (ReelrankError, OSError) as error:
        is_full = any(sign in str(error) for sign in _FULL_DISK_SIGNS)
        raise click.ClickException(f"{error}\n{_FULL_DISK_REMEDY}" if is_full else str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("--home", type=click.Path(file_okay=False, path_type=Path), help="Folder for all local state.")
@click.version_option(__version__, prog_name="reelrank")
@click.pass_context
def cli(context: click.Context, home: Path | None) -> None:
    """Exact, live movie ratings and rankings."""
    context.obj = home


def main() -> None:
    progress = logging.getLogger("reelrank")
    progress.addHandler(logging.StreamHandler())
    progress.setLevel(logging.INFO)
    progress.propagate = False
    logging.getLogger().addHandler(logging.NullHandler())  # client libraries log each retry; we report the outcome
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that cleanup runs
    end_with_supervisor()
    cli(prog_name="reelrank")
