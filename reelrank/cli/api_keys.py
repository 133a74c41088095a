"""`reelrank keys`."""

import click

from reelrank.console import current_runtime, json_option, print_result
from reelrank.domain.times import describe_moment, format_timestamp
from reelrank.domain.wording import counted
from reelrank.webapp.auth.api_keys import SCOPES, Scope, create_key, keys_document, revoke_key


@click.group()
def keys() -> None:
    """Make, list and revoke API keys. A running site needs no restart."""


@keys.command()
@click.argument("name")
@click.option(
    "--scope",
    type=click.Choice(SCOPES, case_sensitive=False),
    required=True,
    help="read: users' data. write: also votes and members' changes. "
    "editor: only the catalogue and moderation. admin: everything.",
)
@click.option("--rate", type=click.IntRange(1, 10**9), metavar="N", help="At most N requests a minute on each host.")
@json_option
def create(name: str, scope: Scope, rate: int | None, as_json: bool) -> None:
    """Make a key, and print it this once.

    From the first key on, writes, users' data and the operators' pages all need one.
    """
    secret = create_key(current_runtime().database, name, scope, rate)
    if not as_json:
        click.echo(f"The {scope} key {name} is below. Keep it, because it cannot be shown again.", err=True)
    print_result(as_json, {"name": name, "scope": scope, "key": secret}, secret)


@keys.command("list")
@json_option
def list_keys(as_json: bool) -> None:
    """Show each key's scope, limit and last use."""
    listed, lines = [], []
    for key in keys_document(current_runtime(read_only=True).database).read().values():
        created, used, revoked = (ms and format_timestamp(ms) for ms in (key.created_ms, key.used_ms, key.revoked_ms))
        times = {"created": created, "last_used": used, "revoked": revoked}
        listed.append({"name": key.name, "scope": key.scope, "rate": key.requests_per_minute, **times})
        state = f"last used {describe_moment(used)}" if used else "never used"
        state = f"revoked {describe_moment(revoked)}" if revoked else state
        limit = f", {counted(key.requests_per_minute, 'request')} a minute" if key.requests_per_minute else ""
        lines.append(f"{key.name:<24} {key.scope:<6} {state}{limit}")
    print_result(as_json, {"keys": listed}, *lines or ["There are no keys. See `reelrank keys create --help`."])


@keys.command()
@click.argument("name")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """Stop a key from working, at once."""
    revoke_key(current_runtime().database, name)
    print_result(as_json, {"revoked": name}, f"The key {name} no longer works.")
