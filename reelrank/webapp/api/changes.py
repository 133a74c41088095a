"""The feed of changes, for other systems' caches and indexes."""

from apiflask import APIBlueprint
from flask import Response
from pydantic import Field

from reelrank.serving.feed import ChangePage, read_feed
from reelrank.webapp.backend import live_view
from reelrank.webapp.request.parameters import MAX_LIMIT, Limit, Parameters
from reelrank.webapp.request.waiting import Waiters
from reelrank.webapp.response.json_answers import documented, json_response

MAX_WAIT_SECONDS = 60

changes_api = APIBlueprint("changes", __name__, url_prefix="/api")
_waiters = Waiters(poll_seconds=0.1)


class Following(Parameters):
    cursor: str = Field("", description="The last answer's `next`. Without it, the feed starts with every movie.")
    limit: Limit = MAX_LIMIT
    wait: float = Field(0, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for a change, if there is none.")


@changes_api.get("/changes")
@changes_api.input(Following, location="query", arg_name="asked")
@documented(changes_api, ChangePage, access="read")
def get_changes(asked: Following) -> Response:
    """The movies whose figures or fields may have changed since the cursor."""
    page = ChangePage([], asked.cursor)

    def has_results() -> bool:
        nonlocal page
        view = live_view()
        page = read_feed(view.tables, view.heads, page.next, asked.limit)
        return bool(page.results)

    _waiters.wait(has_results, asked.wait)
    return json_response(page)
