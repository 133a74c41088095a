"""/me/import: a visitor brings their ratings and lists from IMDb or Letterboxd."""

from collections.abc import Sequence

from apiflask import APIBlueprint
from flask import current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import RequestEntityTooLarge, TooManyRequests
from werkzeug.utils import secure_filename

from reelrank.domain.events import Event
from reelrank.domain.scale import Scale
from reelrank.webapp.auth.access import admit_page_write
from reelrank.webapp.backend import backend
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.request.clients import RateLimit, subscriber
from reelrank.webapp.voting import home_scale, record, remember

blueprint = APIBlueprint("upload", __name__, url_prefix="/me/import", enable_openapi=False)

MAX_MEGABYTES = 5
# From one address:
UPLOADS_PER_MINUTE = 10
ROWS_PER_DAY = 100_000

_FORM_BYTES = 10_000  # besides the file
_LONGEST_NAME = 100


@blueprint.app_template_global()
def upload_megabytes() -> int:
    return MAX_MEGABYTES


@blueprint.get("")
def back() -> ResponseReturnValue:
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
        upload = read_upload(file.stream, name, visitor_id, scale, page_view().fields())
        row_limit.charge([f"the address {address}"], ROWS_PER_DAY, "imported rows", len(upload.events))
    except UploadRefused as error:
        return _refused(str(error))
    except TooManyRequests as error:
        return _refused(f"{error.description}", 429, error.get_headers())
    sections = page_view().sections(visitor_id)
    counted = {section: sections[section].merged() for section in {event.section for event in upload.events}}
    record(upload.events, scale if upload.movies_in("votes") else None)
    _remember_news(
        [one for one in upload.events if one.version(scale) > counted[one.section].get(one.movie_id, 0)], scale
    )
    return render_template("members/imported.html", upload=upload)


def _refused(problem: str, status: int = 400, headers: Sequence[tuple[str, str]] = ()) -> ResponseReturnValue:
    return render_template("members/imported.html", problem=problem), status, list(headers)


def _remember_news(news: list[Event], scale: Scale) -> None:
    """So that /me waits for them."""
    for section in "votes", "watchlist":
        if events := [event for event in news if event.section == section]:
            remember(max(events, key=lambda event: event.version(scale)))
