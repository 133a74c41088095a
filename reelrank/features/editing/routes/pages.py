"""/edit: finding a movie, hidden or not, and the forms that change it."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from apiflask import APIBlueprint
from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from reelrank.db.job_kinds import BATCH
from reelrank.domain.errors import Conflict, InvalidValue, ReelrankError, Unavailable, Unknown
from reelrank.domain.movies import KEYED_FIELDS, Movie, MovieState, by_field, by_path, checked_key
from reelrank.features.editing.editor import Editor
from reelrank.features.editing.past_edits import past_edits, why_not_undone
from reelrank.features.editing.routes.api import current_editor
from reelrank.features.editing.typed import LABELS, as_text, label
from reelrank.serving.schema.movie_rows import read_states
from reelrank.webapp.auth.access import needs
from reelrank.webapp.backend import backend
from reelrank.webapp.pages.forms import one_page
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.request.languages import show_main_titles
from reelrank.webapp.request.parameters import Parameters, Text

blueprint = APIBlueprint("edit", __name__, url_prefix="/edit", enable_openapi=False)
_GLOBALS = {"edit_label": label, "as_text": as_text, "by_path": by_path, "why_not_undone": why_not_undone}
blueprint.record_once(lambda state: state.app.jinja_env.globals.update(_GLOBALS))
blueprint.before_request(show_main_titles)

_MATCHES = 24
_EDITS = 30
_STATUSES = {InvalidValue: 400, Unknown: 404, Conflict: 409, Unavailable: 503}


class Choice(Parameters):
    q: Text = ""
    movie_id: Text = ""
    below: int | None = Field(None, ge=0, lt=2**31)
    page: int = Field(1, ge=1, le=10**6)


@blueprint.get("")
@blueprint.input(Choice, location="query", arg_name="asked")
@needs("editor_page")
def desk(asked: Choice) -> str:
    if asked.movie_id:
        movie = current_editor().known(asked.movie_id)
        return _form_page(movie, {}, asked=asked)
    fields = page_view().fields()
    return render_template(
        "editing/desk.html",
        asked=asked,
        matches=_matches(asked.q),
        unlisted=one_page(
            [fields.get(key) for key in sorted({*fields.hidden, *fields.merged_into})], asked.page, _MATCHES
        ),
        link=partial(url_for, ".desk", _anchor="unlisted"),
        fields=fields,
        **_history(None, asked.below),
    )


@blueprint.get("/new")
@needs("editor_page")
def new() -> str:
    """It suggests the number after the highest id that is one."""
    added = (edit.movie_id for edit in past_edits(backend().database, None, _EDITS))
    numbers = (int(key) for key in (*page_view().fields().places, *added) if key.isascii() and key.isdecimal())
    return _form_page(None, {"movie_id": str(max(numbers, default=0) + 1), "title": request.args.get("title", "")})


@blueprint.post("")
@needs("editor_page")
def save() -> ResponseReturnValue:
    editor, form = current_editor(), request.form
    movie = None if form.get("action") == "add" else editor.known(form.get("movie_id", ""))
    try:
        movie_id, action, fields = form.get("movie_id", ""), form.get("action", "save"), _changes(editor, form)
        caveats = editor.caveats(movie_id, fields)
        if caveats and "confirmed" not in form:
            return _form_page(movie, form, caveats=caveats)
        outcome = _undo(editor, form["undo"]) if "undo" in form else _act(editor, action, movie_id, fields)
        flash(" ".join(["Saved." if caveats and "hidden" in fields else outcome, *caveats]))
    except (InvalidValue, Unknown, Conflict, Unavailable) as error:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return _form_page(movie, form, failure=_in_words(error), faulty=getattr(error, "field", None)), status
    return redirect(url_for(".desk", movie_id=form["movie_id"].strip()), 303)


def _changes(editor: Editor, form: Mapping[str, str]) -> dict[str, Any]:
    """Only what was typed over, so that another editor's change to another field stands."""
    if (action := form.get("action")) in ("merge", "unmerge"):
        return {"merged_into": form.get("into", "") if action == "merge" else None}
    paths = (path for path in form if path in LABELS or ("." in path and path.partition(".")[0] in KEYED_FIELDS))
    typed = {path: form[path] for path in paths if form[path] != form.get(f"was-{path}", "")}
    for name in KEYED_FIELDS:
        if text := form.get(f"new-{name}-value", "").strip():
            typed[f"{name}.{checked_key(name, form.get(f'new-{name}', '').strip())}"] = text
    return editor.typed(typed) | ({"hidden": action == "hide"} if action in ("hide", "show") else {})


def _undo(editor: Editor, edit_id: str) -> str:
    if not re.fullmatch("[0-9]{1,9}", edit_id):
        raise InvalidValue("undo", "must be the number of an edit")
    editor.undo(int(edit_id))
    return "The change is undone."


def _act(editor: Editor, action: str, movie_id: str, fields: dict[str, Any]) -> str:
    """Returns what to tell the editor."""
    if action in ("merge", "unmerge"):
        editor.merge(movie_id, fields["merged_into"])
        return "Merged." if action == "merge" else "The merge is undone."
    if action == "add":
        editor.add(movie_id, fields)
        return "Added."
    movie = editor.known(movie_id)
    if news := {path: new for path, new in by_path(fields).items() if as_text(new) != as_text(movie.value(path))}:
        editor.change(movie_id, by_field(news))  # the second half of a double click has none
    return {"hide": "Hidden.", "show": "Back on the site."}.get(action, "Saved." if fields else "Nothing was changed.")


def _form_page(movie: MovieState | None, typed: Mapping[str, str], asked: Choice | None = None, **more: object) -> str:
    view = page_view()
    shown = by_path({name: getattr(movie or Movie(""), name) for name in (*LABELS, *KEYED_FIELDS)})
    stored = {path: as_text(value) for path, value in sorted(shown.items())}
    about = {}
    if movie:
        fields = view.fields()
        about = {
            "is_waiting": read_states(view.tables, [movie.movie_id]).get(movie.movie_id) != movie,
            "needs_batch": backend().jobs.pending(BATCH)
            and movie.merged_into != view.tables.aliases.get(movie.movie_id),
            "fields": fields,
            "candidates": [one for one in _matches(asked.q) if one.movie_id != movie.movie_id] if asked else [],
            **_history(movie.movie_id, asked.below if asked else None),
        }
    return render_template("editing/movie.html", movie=movie, stored=stored, typed=typed, asked=asked, **about, **more)


def _history(movie_id: str | None, below: int | None) -> dict[str, Any]:
    edits = past_edits(backend().database, movie_id, _EDITS + 1, below)
    older = edits[_EDITS:] and url_for(".desk", movie_id=movie_id, below=edits[_EDITS - 1].id, _anchor="history")
    return {"edits": edits[:_EDITS], "older": older}


def _matches(query: str) -> list[Movie]:
    view = page_view()
    table = view.table()
    found = dict.fromkeys([query.strip(), *view.matches(query, table)]) if query else {}
    return list(filter(None, map(table.fields.get, found)))[:_MATCHES]


def _in_words(error: ReelrankError) -> str:
    if isinstance(error, Unavailable):
        return f"The {error.part} is unavailable just now, and nothing was saved. Try again shortly."
    if isinstance(error, InvalidValue):
        return f"{'The id' if error.field == 'movie_id' else label(error.field)} {error.problem}."
    return str(error)
