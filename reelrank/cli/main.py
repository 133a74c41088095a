"""The `reelrank` command."""

import gc
import logging
import os
import signal
import sys
import threading
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from reelrank import __version__
from reelrank.cli.commands import LazyCommands
from reelrank.domain.errors import is_bug, short_reason
from reelrank.system import logs
from reelrank.system.disk import is_from_full_disk
from reelrank.system.supervisor import end_with_supervisor

if TYPE_CHECKING:
    from reelrank.runtime import Runtime

_FULL_DISK_REMEDY = "The disk seems to be full. Nothing stored is damaged: free some space, and run this again."


class _Commands(LazyCommands):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException):
            raise  # click deals with these, and ends quietly at a closed pipe, as `| head` expects
        except Exception as error:
            if is_from_full_disk(error):  # whichever library met it
                raise _Failure(f"{short_reason(error)}\n{_FULL_DISK_REMEDY}") from None
            if not is_bug(error):
                raise _Failure(str(error)) from None
            raise


class _Failure(click.ClickException):
    def show(self, file: IO[Any] | None = None) -> None:
        if logs.is_json():
            logging.getLogger(__name__).error("Error: %s", self.message)
        else:
            super().show(file)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("--home", type=click.Path(file_okay=False, path_type=Path), help="Folder for this host's files.")
@click.version_option(__version__, prog_name="reelrank")
@click.pass_context
def cli(context: click.Context, home: Path | None) -> None:
    """Exact, live movie ratings and rankings."""

    def runtime(patient: bool, **flags: Any) -> "Runtime":
        from reelrank.app import load_settings, open_runtime  # `--help` need not wait for pydantic and SQLAlchemy

        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        settings = load_settings(home=home, **flags)
        logs.use_format(settings.log_format)
        logs.use_level(settings.log_level)
        return open_runtime(settings, patient=patient)

    context.obj = runtime


def _keep_interrupts(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser, so it is sent again."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(lost)


def main() -> None:
    gc.disable()  # until the imports are done: looking through them for garbage took a third of a quick command
    sys.unraisablehook = _keep_interrupts
    # The settings may yet ask for JSON, but a fault in them is to be told in it too.
    logs.start_logging("json" if os.environ.get("REELRANK_LOG_FORMAT") == "json" else "text")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that cleanup runs
    end_with_supervisor()
    cli(prog_name="reelrank")
