"""`reelrank movies`."""

import getpass
from collections.abc import Callable
from typing import Any

import click
import msgspec

from reelrank.console import current_runtime, json_option, merge_target, one_line, print_result
from reelrank.domain.errors import InvalidValue
from reelrank.domain.ids import clean_movie_id
from reelrank.domain.movies import KEYED_FIELDS, LIST_FIELDS, by_path
from reelrank.features.editing.editor import Editor
from reelrank.features.editing.past_edits import past_edits
from reelrank.features.editing.typed import LABELS, as_text

_SHOWS = "It shows as soon as the stream has applied it."
_COUNTS = "The counts follow at the next batch, which `reelrank up` starts by itself."

_movie_id = click.argument("movie_id", metavar="ID")


def _field_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option(
        "--attribute", "attributes", multiple=True, metavar="NAME=VALUE", help="Such as age=12. Repeatable."
    )(command)
    command = click.option(
        "--title-in", "titles", multiple=True, metavar="LANG=TITLE", help="A translated title. Repeatable."
    )(command)
    for name, label in reversed(LABELS.items()):
        described = f"{label}, separated by commas." if name in LIST_FIELDS else f"{label}."
        command = click.option(f"--{name.replace('_', '-')}", metavar="TEXT", help=described)(command)
    return command


@click.group()
def movies() -> None:
    """Add, edit, hide and merge movies on the live site."""


@movies.command()
@_movie_id
@_field_options
@json_option
def add(movie_id: str, as_json: bool, **options: Any) -> None:
    """Add a movie under a new id. It needs a --title."""
    editor = _editor()
    editor.add(movie_id, fields := editor.typed(_texts(**options)))
    _done(movie_id, fields, as_json, f"Added. {_SHOWS}")


@movies.command()
@_movie_id
@_field_options
@json_option
def edit(movie_id: str, as_json: bool, **options: Any) -> None:
    """Change the fields that you name. An empty text clears one."""
    editor = _editor()
    editor.change(editor.known(movie_id).movie_id, fields := editor.typed(_texts(**options)))
    _done(movie_id, fields, as_json, f"Changed. {_SHOWS}")


@movies.command()
@_movie_id
@json_option
def hide(movie_id: str, as_json: bool) -> None:
    """Take a movie and its reviews off the site. It keeps its votes."""
    _editor().change(movie_id, fields := {"hidden": True})
    _done(movie_id, fields, as_json, f"Marked as hidden. {_SHOWS}")


@movies.command()
@_movie_id
@json_option
def show(movie_id: str, as_json: bool) -> None:
    """Put a hidden movie back on the site."""
    _editor().change(movie_id, fields := {"hidden": False})
    _done(movie_id, fields, as_json, f"No longer marked as hidden. {_SHOWS}")


@movies.command()
@_movie_id
@click.argument("into", required=False)
@click.option("--into", "into_option", metavar="ID", help="The same as INTO.")
@json_option
def merge(movie_id: str, into: str | None, into_option: str | None, as_json: bool) -> None:
    """Make a movie's id stand for the movie INTO, which gets its votes and reviews."""
    _editor().merge(movie_id, into := merge_target(into, into_option))
    _done(movie_id, {"merged_into": into}, as_json, f"Merged. {_COUNTS}")


@movies.command()
@_movie_id
@json_option
def unmerge(movie_id: str, as_json: bool) -> None:
    """Undo a merge. The movie gets back the votes that were cast under its id."""
    _editor().merge(movie_id, None)
    _done(movie_id, {"merged_into": None}, as_json, f"No longer merged. {_COUNTS}")


@movies.command()
@click.argument("movie_id", metavar="[ID]", required=False)
@click.option("--limit", type=click.IntRange(1, 10**6), default=20, show_default=True, help="The most edits to show.")
@json_option
def history(movie_id: str | None, limit: int, as_json: bool) -> None:
    """Show who changed what, newest first."""
    edits = past_edits(current_runtime(read_only=True).database, movie_id and clean_movie_id(movie_id), limit)
    lines = []
    for past in edits:
        lines.append(f"{past.timestamp}  {past.editor}  movie {past.movie_id}  edit {past.id}")
        before = by_path(past.before)
        lines += [
            f"    {path}: {as_text(before[path])!r} to {as_text(new)!r}" for path, new in by_path(past.fields).items()
        ]
    print_result(as_json, {"edits": msgspec.to_builtins(edits)}, *map(one_line, lines or ["Nothing has been edited."]))


@movies.command()
@click.argument("edit_id", metavar="EDIT", type=click.IntRange(0, 2**31 - 1))
@json_option
def undo(edit_id: int, as_json: bool) -> None:
    """Put back what an edit replaced. `history` gives its number."""
    _done(_editor().undo(edit_id), {}, as_json, f"Undone. {_SHOWS}")


def _editor() -> Editor:
    runtime = current_runtime()
    return Editor(f"{getpass.getuser()} (command)", runtime.database, runtime.log, runtime.queries.live())


def _texts(**options: Any) -> dict[str, str]:
    """By path."""
    for name in KEYED_FIELDS:
        for pair in options.pop(name):
            key, equals, text = pair.partition("=")
            if not equals:
                raise InvalidValue(repr(pair), "needs an equals sign, as in --attribute age=12 or --title-in de=Titel.")
            options[f"{name}.{key.strip()}"] = text
    return {path: text for path, text in options.items() if text is not None}


def _done(movie_id: str, fields: dict[str, Any], as_json: bool, message: str) -> None:
    caveats = map(one_line, _editor().caveats(movie_id, fields))
    print_result(as_json, {"movie_id": clean_movie_id(movie_id)}, message, *caveats)
