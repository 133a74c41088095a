"""`reelrank user`."""

import json

import click

from reelrank.console import (
    confirm,
    current_runtime,
    describe_removed,
    json_option,
    merge_target,
    print_result,
    yes_option,
)
from reelrank.domain.ids import clean_user_id
from reelrank.domain.times import now_ms
from reelrank.features.members.bans import set_ban
from reelrank.features.members.erase import erase_user
from reelrank.features.members.export import archive_logs, export_user
from reelrank.features.members.merge import merge_now


@click.group()
def user() -> None:
    """Ban or merge a user, or export or erase all that is held on them."""


@user.command()
@click.argument("user_id", metavar="ID")
@json_option
def export(user_id: str, as_json: bool) -> None:
    """Print their ratings, watches, reviews, impressions and more, as JSON."""
    runtime, user_id = current_runtime(), clean_user_id(user_id)
    archive_logs(runtime)
    held = export_user(runtime, user_id)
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


@user.command()
@click.argument("user_id", metavar="ID")
@json_option
def ban(user_id: str, as_json: bool) -> None:
    """Stop their votes and reviews from counting, old and new. Nothing is deleted."""
    set_ban(current_runtime(), clean_user_id(user_id), now_ms(), banned=True)
    print_result(as_json, {"banned": True}, "Banned. The running stream takes their votes out of the counts.")


@user.command()
@click.argument("user_id", metavar="ID")
@json_option
def unban(user_id: str, as_json: bool) -> None:
    """Let their votes and reviews count again."""
    set_ban(current_runtime(), clean_user_id(user_id), now_ms(), banned=False)
    print_result(as_json, {"banned": False}, "Unbanned. The running stream puts their votes back.")


@user.command()
@click.argument("user_id", metavar="ID")
@click.argument("into", required=False)
@click.option("--into", "into_option", metavar="ID", help="The same as INTO.")
@json_option
def merge(user_id: str, into: str | None, into_option: str | None, as_json: bool) -> None:
    """Make all that they have done the user INTO's. Where both rated a movie, the later rating counts."""
    user_id, into = clean_user_id(user_id), clean_user_id(merge_target(into, into_option))
    moved = merge_now(current_runtime(), user_id, into)
    print_result(as_json, {"moved": moved}, f"Ratings, watches and entries of lists moved: {moved:,}.")
