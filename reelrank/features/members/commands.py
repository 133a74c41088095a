"""`reelrank user`."""

import json

import click

from reelrank.console import confirm, current_runtime, describe_removed, json_option, print_result, yes_option
from reelrank.domain.ids import clean_user_id
from reelrank.features.members.erase import erase_user
from reelrank.features.members.export import export_user


@click.group()
def user() -> None:
    """Export or erase all that is held on a user."""


@user.command()
@click.argument("user_id", metavar="ID")
@json_option
def export(user_id: str, as_json: bool) -> None:
    """Print their ratings, watches, reviews, impressions and more, as JSON."""
    held = export_user(current_runtime(), clean_user_id(user_id))
    click.echo(json.dumps(held, indent=None if as_json else 2))


@user.command()
@click.argument("user_id", metavar="ID")
@yes_option
@json_option
def erase(user_id: str, yes: bool, as_json: bool) -> None:
    """Remove them for good. Their votes stop counting at once, and old data cannot bring them back."""
    user_id = clean_user_id(user_id)
    confirm(f"Erase the user {user_id}? This cannot be undone.", yes)
    erasure = erase_user(current_runtime(), user_id)
    removed = describe_removed(erasure.removed, "Nothing was stored under that id. It is marked as erased.")
    print_result(as_json, erasure._asdict(), removed, "What must wait:", *(f"- {note}" for note in erasure.waiting))
