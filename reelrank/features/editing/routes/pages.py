"""/edit: finding a movie, hidden or not, and the forms that change it."""

from collections.abc import Mapping

from apiflask import APIBlueprint
from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from reelrank.db.job_queue import BATCH, JobQueue
from reelrank.domain.errors import Conflict, InvalidValue, ReelrankError, Unavailable, Unknown
from reelrank.domain.movies import Movie, MovieState
from reelrank.features.editing.editor import Editor
from reelrank.features.editing.past_edits import past_edits
from reelrank.features.editing.routes.api import current_editor
from reelrank.features.editing.typed import LABELS, as_text, from_texts
from reelrank.serving.schema.movie_rows import read_states
from reelrank.webapp.auth.access import needs
from reelrank.webapp.backend import backend
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.request.parameters import Parameters, Text

blueprint = APIBlueprint("edit", __name__, url_prefix="/edit", enable_openapi=False)
blueprint.record_once(lambda state: state.app.jinja_env.globals.update(EDIT_LABELS=LABELS, as_text=as_text))

_MATCHES = 24
_EDITS = 30
_STATUSES = {InvalidValue: 400, Unknown: 404, Conflict: 409, Unavailable: 503}


class Choice(Parameters):
    q: Text = ""
    movie_id: Text = ""
    below: int | None = Field(None, ge=0, lt=2**31)


@blueprint.get("")
@blueprint.input(Choice, location="query", arg_name="asked")
@needs("operator")
def desk(asked: Choice) -> str:
    if asked.movie_id:
        movie = current_editor().known(asked.movie_id)
        return _form_page(movie, {}, asked=asked)
    fields = page_view().fields()
    edits = past_edits(backend().database, None, _EDITS + 1, asked.below)
    return render_template(
        "editing/desk.html",
        asked=asked,
        matches=_matches(asked.q),
        unlisted=[fields.get(movie_id) for movie_id in sorted({*fields.hidden, *fields.merged_into})[:_MATCHES]],
        fields=fields,
        edits=edits[:_EDITS],
        has_more=len(edits) > _EDITS,
    )


@blueprint.get("/new")
@needs("operator")
def new() -> str:
    """It suggests the number after the highest id that is one."""
    added = (edit.movie_id for edit in past_edits(backend().database, None, _EDITS))
    numbers = (int(key) for key in (*page_view().fields().places, *added) if key.isascii() and key.isdecimal())
    return _form_page(None, {"movie_id": str(max(numbers, default=0) + 1), "title": request.args.get("title", "")})


@blueprint.post("")
@needs("operator")
def save() -> ResponseReturnValue:
    editor, form = current_editor(), request.form
    movie = None if form.get("action") == "add" else editor.known(form.get("movie_id", ""))
    try:
        flash(_act(editor, form))
    except (InvalidValue, Unknown, Conflict, Unavailable) as error:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return _form_page(movie, form, failure=_in_words(error), faulty=getattr(error, "field", None)), status
    return redirect(url_for(".desk", movie_id=form["movie_id"].strip()), 303)


def _act(editor: Editor, form: Mapping[str, str]) -> str:
    """Returns what to tell the editor."""
    movie_id, action = form.get("movie_id", ""), form.get("action", "save")
    if action == "merge":
        editor.merge(movie_id, form.get("into", ""))
        return "Merged."
    if action == "unmerge":
        editor.unmerge(movie_id)
        return "The merge is undone."
    # Only what was typed over is sent, so that another editor's change to another field stands.
    typed = {name: form[name] for name in LABELS if name in form and form[name] != form.get(f"was-{name}", "")}
    fields = from_texts(typed) | ({"hidden": action == "hide"} if action in ("hide", "show") else {})
    if action == "add":
        editor.add(movie_id, fields)
        return "Added."
    if fields:
        editor.change(movie_id, fields)
    return {"hide": "Hidden.", "show": "Back on the site."}.get(action, "Saved." if fields else "Nothing was changed.")


def _form_page(movie: MovieState | None, typed: Mapping[str, str], asked: Choice | None = None, **more: object) -> str:
    view, database = page_view(), backend().database
    stored = {name: as_text(getattr(movie, name)) if movie else "" for name in LABELS}
    about = {}
    if movie:
        fields = view.fields()
        about = {
            "is_waiting": read_states(view.tables, [movie.movie_id]).get(movie.movie_id) != movie,
            "needs_batch": JobQueue(database).pending(BATCH)
            and movie.merged_into != view.tables.aliases.get(movie.movie_id),
            "fields": fields,
            "candidates": [one for one in _matches(asked.q) if one.movie_id != movie.movie_id] if asked else [],
            "edits": past_edits(database, movie.movie_id, _EDITS),
        }
    return render_template("editing/movie.html", movie=movie, stored=stored, typed=typed, asked=asked, **about, **more)


def _matches(query: str) -> list[Movie]:
    view = page_view()
    table = view.table()
    found = dict.fromkeys([query.strip(), *view.matches(query, table)]) if query else {}
    return list(filter(None, map(table.fields.get, found)))[:_MATCHES]


def _in_words(error: ReelrankError) -> str:
    if isinstance(error, Unavailable):
        return f"The {error.part} is unavailable just now, and nothing was saved. Try again shortly."
    if isinstance(error, InvalidValue):
        return f"{(LABELS | {'movie_id': 'The id'}).get(error.field, error.field)} {error.problem}."
    return str(error)
