"""/me/import: a visitor brings their ratings and lists from another service."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from apiflask import APIBlueprint
from flask import current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import RequestEntityTooLarge, TooManyRequests
from werkzeug.utils import secure_filename

from reelrank.domain.errors import Unavailable
from reelrank.domain.events import Event
from reelrank.domain.movies import Movie
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.domain.votes import version_time_ms
from reelrank.features.members.upload_results import UploadResult, latest_result, save_result
from reelrank.webapp.auth.access import admit_page_write
from reelrank.webapp.auth.visitors import current_visitor
from reelrank.webapp.backend import backend
from reelrank.webapp.pages.forms import one_page
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.pages.own_movies import as_listed, own_vote, remember, uncounted, write_under_way
from reelrank.webapp.request.clients import RateLimit, subscriber
from reelrank.webapp.voting import home_scale, record

blueprint = APIBlueprint("upload", __name__, url_prefix="/me/import", enable_openapi=False)

MAX_MEGABYTES = 5
# From one address:
UPLOADS_PER_MINUTE = 10
ROWS_PER_DAY = 100_000

_FORM_BYTES = 10_000  # besides the file
_LONGEST_NAME = 100
_UNMATCHED = 100  # on a page


@blueprint.app_template_global()
def upload_megabytes() -> int:
    return MAX_MEGABYTES


@blueprint.get("")
def show() -> ResponseReturnValue:
    uncounted()
    if result := latest_result(backend().database, current_visitor()):
        return _result_page(result, is_kept=True)
    return redirect(url_for("me.show", _anchor="import"))


@blueprint.post("")
def receive() -> ResponseReturnValue:
    from reelrank.features.members.uploads import UploadRefused, read_upload  # a worker should not wait for Arrow

    request.max_content_length = (MAX_MEGABYTES << 20) + _FORM_BYTES
    try:
        file = next(iter(request.files.values()), None)
    except RequestEntityTooLarge:
        return _refused(f"The file is over {MAX_MEGABYTES} MB. Zip it, or upload it a part at a time.", 413)
    visitor_id = admit_page_write()
    if not file:
        return _refused("Choose a file first.")
    address = subscriber(backend().proxies.client(request))
    row_limit: RateLimit = current_app.extensions["upload_rows"]
    name, scale = secure_filename(file.filename or "")[-_LONGEST_NAME:] or "upload", home_scale()
    try:
        backend().rate_limit.charge([f"uploads from {address}"], UPLOADS_PER_MINUTE, "uploads")
        upload = read_upload(file.read(), name, visitor_id, scale, page_view().fields())
        row_limit.charge([f"the address {address}"], ROWS_PER_DAY, "imported rows", len(upload.events))
        row_limit.charge([f"the address {address}, in all"], ROWS_PER_DAY, "unmatched films", len(upload.unmatched))
    except UploadRefused as error:
        return _refused(str(error))
    except TooManyRequests as error:
        return _refused(f"{error.description}", 429, error.get_headers())
    upload.date_after(backend().master.void_until([visitor_id]).get(visitor_id, -1))
    stored, known = _what_changes(upload.events, scale)
    if upload.events:
        remember(record(upload.events, scale if any(one.section == "votes" for one in upload.events) else None))
    result = UploadResult(now_ms(), stored, known, list(upload.unmatched.values()), upload.faults, upload.fault_count)
    try:
        save_result(backend().database, visitor_id, result)
    except Unavailable:
        return _result_page(result, is_kept=False)
    return redirect(url_for(".show"), 303)


def _refused(problem: str, status: int = 400, headers: Sequence[tuple[str, str]] = ()) -> ResponseReturnValue:
    return render_template("members/imported.html", problem=problem), status, list(headers)


def _what_changes(events: Sequence[Event], scale: Scale) -> tuple[dict[str, int], int]:
    """For how many movies the upload has the last word, by section, and for how many entries the site does."""
    view, stored = page_view(), Counter[str]()
    held = {section: layers.merged() for section, layers in view.sections(current_visitor()).items()}
    latest = {(one.section, one.movie_id): one for one in sorted(events, key=lambda one: one.version(scale))}
    for (section, movie_id), event in latest.items():
        counted = held.get(section, {}).get(view.tables.aliases.get(movie_id, movie_id), 0)
        write = write_under_way(section, movie_id)
        if event.version(scale) > counted and not (write and write.time_ms > event.time_ms):
            stored[section] += 1
    return dict(stored), len(latest) - stored.total()


def _result_page(result: UploadResult, *, is_kept: bool) -> str:
    """One that is not kept has no further pages, so it lists all that was not matched."""
    view = page_view()
    votes = as_listed(view, view.versions(current_visitor(), "votes"))
    since = {movie_id for movie_id, version in votes.items() if version_time_ms(version) > result.time_ms}
    has_voted = since or any(write.section == "votes" for write in uncounted())

    def rated_since(name: str) -> list[tuple[Movie | None, float]]:
        """Of the movies that a search for it finds."""
        found = view.listed_matches(name) if has_voted and is_kept else {}
        given = ((key, own_vote(key).rating) for key in found if key in since or write_under_way("votes", key))
        return [(view.fields().get(key), rating) for key, rating in given if rating is not None]

    size = _UNMATCHED if is_kept else len(result.unmatched) or 1
    return render_template(
        "members/imported.html",
        upload=result,
        is_kept=is_kept,
        unmatched=one_page(result.unmatched, request.args.get("page", 1, type=int), size),
        link=partial(url_for, ".show", _anchor="unmatched"),
        rated_since=rated_since,
    )
