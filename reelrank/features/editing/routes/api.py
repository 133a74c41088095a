"""The routes that change a movie, and edits in the body of `POST /api/events`."""

from typing import Any

from apiflask import APIBlueprint
from flask import Response

from reelrank.domain.ids import clean_movie_id
from reelrank.domain.movies import MovieChanges
from reelrank.domain.times import now_ms
from reelrank.features.editing.editor import Change, Editor
from reelrank.features.editing.past_edits import PastEdit, past_edits
from reelrank.webapp.api.bodies import Merge, checked_items, converted, read_merge, read_object
from reelrank.webapp.api.events import AnyRecord, RecordKind, Records, Sending
from reelrank.webapp.auth.access import caller_name
from reelrank.webapp.backend import backend, live_view
from reelrank.webapp.receipts import receipt_for_all
from reelrank.webapp.request.parameters import Limit, Parameters
from reelrank.webapp.response.json_answers import Receipt, Results, documented, json_response

blueprint = APIBlueprint("editing", __name__, url_prefix="/api/movies/<segment:movie_id>")


class Latest(Parameters):
    limit: Limit = 100


def current_editor() -> Editor:
    return Editor(caller_name(), backend().database, backend().log, live_view())


@blueprint.patch("")
@documented(blueprint, Receipt, status=202, takes=MovieChanges, access="editor")
def edit_movie(movie_id: str) -> Response:
    """Change some of a movie's fields. With a title, it adds a movie that is unknown."""
    current_editor().change(movie_id, read_object())
    return json_response(Receipt(1, receipt_for_all()), 202)


@blueprint.post("/merge")
@documented(blueprint, Receipt, status=202, takes=Merge, access="editor", errors=[409])
def merge_movie(movie_id: str) -> Response:
    """Make this id stand for another movie. The counts join at the next batch."""
    current_editor().merge(movie_id, read_merge())
    return json_response(Receipt(1, receipt_for_all()), 202)


@blueprint.delete("/merge")
@documented(blueprint, Receipt, status=202, access="editor")
def unmerge_movie(movie_id: str) -> Response:
    """Undo a merge. The counts part at the next batch."""
    current_editor().merge(movie_id, None)
    return json_response(Receipt(1, receipt_for_all()), 202)


@blueprint.get("/history")
@blueprint.input(Latest, location="query", arg_name="asked")
@documented(blueprint, Results[PastEdit], access="editor")
def get_movie_history(movie_id: str, asked: Latest) -> Response:
    """Who changed what, newest first."""
    return json_response(Results(past_edits(backend().database, clean_movie_id(movie_id), asked.limit)))


class _Edit(AnyRecord):
    """Its `editor` is not read: the history names the caller's key."""

    movie_id: str | int
    fields: dict[str, Any]


def _prepare_edits(records: Records) -> Sending:
    editor, changes = current_editor(), dict(zip(records, checked_items(records, _checked_edit), strict=True))
    editor.check_all(changes)
    return editor.making_all(changes)


def _checked_edit(record: dict[str, Any]) -> Change:
    new, now = converted(record, _Edit), now_ms()
    return Change(clean_movie_id(new.movie_id), new.fields, new.time_ms if new.time(now) < now else None)


EDITS = RecordKind("editor", _prepare_edits, holds_transaction=True)
