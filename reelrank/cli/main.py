"""The `reelrank` command."""

import errno
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click

from reelrank import __version__
from reelrank.domain.errors import ReelrankError
from reelrank.system.supervisor import end_with_supervisor

# Importing each on demand keeps Spark out of the rest.
COMMANDS = {
    "alerts": "reelrank.cli.monitoring:alerts",
    "audit": "reelrank.cli.jobs:audit",
    "backup": "reelrank.cli.maintenance:backup",
    "batch": "reelrank.cli.jobs:batch",
    "demo": "reelrank.cli.site:demo",
    "enrich": "reelrank.cli.files:enrich",
    "evaluate": "reelrank.features.recommend.commands:evaluate",
    "experiment": "reelrank.features.experiments.commands:experiment",
    "export": "reelrank.features.export.commands:export",
    "hit-rate": "reelrank.features.experiments.commands:hit_rate",
    "ingest": "reelrank.cli.files:ingest",
    "loads": "reelrank.cli.loads:loads",
    "models": "reelrank.features.recommend.commands:models",
    "monitor": "reelrank.features.abuse.commands:monitor",
    "prep": "reelrank.cli.files:prep",
    "quarantine": "reelrank.cli.quarantine:quarantine",
    "recommend": "reelrank.features.recommend.commands:recommend",
    "replay": "reelrank.cli.files:replay",
    "restore": "reelrank.cli.maintenance:restore",
    "reviews": "reelrank.features.reviews.commands:reviews",
    "runs": "reelrank.cli.monitoring:runs",
    "serve": "reelrank.cli.site:serve",
    "services": "reelrank.cli.services:services",
    "sql": "reelrank.cli.jobs:sql",
    "status": "reelrank.cli.monitoring:status",
    "stream": "reelrank.cli.jobs:stream",
    "submit": "reelrank.cli.jobs:submit",
    "tidy": "reelrank.cli.maintenance:tidy",
    "train": "reelrank.features.recommend.commands:train",
    "up": "reelrank.cli.site:up",
    "user": "reelrank.features.members.commands:user",
}

# As the system, SQLite and Java each word it.
_FULL_DISK_SIGNS = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "disk is full", "disk I/O error")
_FULL_DISK_REMEDY = "The disk seems to be full. Nothing stored is damaged: free some space, and run this again."


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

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
