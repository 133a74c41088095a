"""`reelrank services`."""

import shlex
from typing import TYPE_CHECKING

import click

from reelrank.console import current_runtime, json_option, print_result
from reelrank.system.network import needing_extra

if TYPE_CHECKING:
    from reelrank.ops.services.manager import LocalServices


@click.group()
def services() -> None:
    """Local Kafka, HBase and HiveServer2, or a whole cluster.

    They listen on loopback only, and keep their data in the home.
    """


@services.command()
@click.option(
    "--cluster", is_flag=True, help="Also PostgreSQL, S3, a metastore service and Spark, so that other homes can join."
)
@json_option
def up(cluster: bool, as_json: bool) -> None:
    """Start whichever are not running, and print the settings to export.

    Use it as: eval "$(reelrank services up)"
    """
    exports = _services().up(cluster=cluster)
    print_result(as_json, exports, *(f"export {name}={shlex.quote(value)}" for name, value in exports.items()))


@services.command()
@json_option
def down(as_json: bool) -> None:
    """Stop what `up` started. The data stays."""
    stopped = _services().down()
    text = f"Stopped {', '.join(stopped)}." if stopped else "Nothing was running."
    print_result(as_json, {"stopped": stopped}, text)


@services.command()
@json_option
def status(as_json: bool) -> None:
    """Show whether each is running and answering."""
    states = _services().status()
    lines = (f"{name:<18}{state.state:<15}{state.address or ''}" for name, state in states.items())
    print_result(as_json, {name: state._asdict() for name, state in states.items()}, *lines)


def _services() -> "LocalServices":
    with needing_extra("all"):
        from reelrank.ops.services.manager import LocalServices
    return LocalServices(current_runtime(read_only=True, patient=False))
