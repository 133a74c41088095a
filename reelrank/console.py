"""What commands share, the core's and the features' alike."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import click

from reelrank.domain.tally import Tally
from reelrank.domain.times import describe_moment
from reelrank.domain.wording import counted
from reelrank.monitoring.alerts import ListedAlert
from reelrank.runtime import Runtime

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON value.")
yes_option = click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
take_over_option = click.option(
    "--take-over",
    is_flag=True,
    help="Take the warehouse, store and log from the home that this one replaces. Stop that one first.",
)


def current_runtime(*, read_only: bool = False, patient: bool = True, **flags: Any) -> Runtime:
    """Call it once: it is closed when the command ends.

    Unless the command is `read_only`, this refuses parts that belong to different sites.
    """
    context = click.get_current_context()
    runtime: Runtime = context.with_resource(context.obj(patient=patient, **flags))
    if not read_only:
        runtime.join_site()
    return runtime


def job_runtime(*, take_over: bool = False, needs_store: bool = False, **options: Any) -> Runtime:
    """Refuses a Spark master that could not work, before anything has connected or waited."""
    runtime = current_runtime(read_only=True, **options)
    runtime.spark_setup.check_master(runtime.settings.spark_master)
    runtime.join_site(may_take=lambda _: take_over, needs_store=needs_store)
    return runtime


def merge_target(argument: str | None, option: str | None) -> str:
    if not (target := argument or option) or (argument and option):
        raise click.UsageError("Name one id to merge into.")
    return target


def print_json(value: object) -> None:
    click.echo(json.dumps(value, default=str))


def print_result(as_json: bool, value: object, *lines: str) -> None:
    """`value` for a program, or `lines` for a person."""
    if as_json:
        print_json(value)
    elif lines:
        click.echo("\n".join(lines))


def describe_removed(counts: Mapping[str, int], if_none: str) -> str:
    removed = ", ".join(f"{name.replace('_', ' ')} ({count:,})" for name, count in counts.items() if count)
    return f"Removed {removed}." if removed else if_none


def one_line(text: str) -> str:
    """A file's name or content must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def confirm(question: str, yes: bool) -> None:
    try:
        if yes or click.confirm(question, err=True):
            return
    except click.Abort:
        click.echo(err=True)
    raise click.ClickException("Nothing was changed. Answer y, or pass --yes.")


def print_tallies(tallies: dict[str, Tally]) -> None:
    for subject, tally in tallies.items():
        if tally.read:
            click.echo(f"{subject.capitalize()}: {tally}")


def print_alerts(listed: Sequence[ListedAlert], if_none: str, *, as_json: bool) -> None:
    lines = []
    for entry in listed:
        alert, accounts = entry.alert, counted(entry.accounts, "account")
        state = f"  excluded: {entry.excluded_accounts:,} of {accounts}" if entry.is_excluded else ""
        state += "  open" if entry.is_open else ""
        lines += [f"{alert.key}  {describe_moment(alert.raised_ms)}{state}", f"    {alert.message}"]
    print_result(as_json, {"alerts": [entry.as_json() for entry in listed]}, *map(one_line, lines or [if_none]))
