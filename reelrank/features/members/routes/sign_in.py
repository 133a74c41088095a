"""Following a sign-in link, and signing out."""

import re
from contextlib import suppress

from apiflask import APIBlueprint
from flask import redirect, request, url_for
from flask.typing import ResponseReturnValue

from reelrank.domain.errors import Conflict, Unavailable
from reelrank.features.members import MERGE_VISITOR
from reelrank.features.members.asking import ask_merge
from reelrank.features.members.links import token_owner, use_token
from reelrank.webapp.auth.access import admit_page_write, needs
from reelrank.webapp.auth.visitors import end_session, known_visitor, refuse_unchecked_member, sign_in, signed_in_member
from reelrank.webapp.backend import backend
from reelrank.webapp.response.errors import failure

blueprint = APIBlueprint("sign_in", __name__, enable_openapi=False)

_MERGE_SECONDS = 3
OWN_PATH = r"^/([A-Za-z0-9_][!-~]{0,2000})?$"  # a browser takes //host and /\host for other sites


@blueprint.get("/sign_in")
@needs("open")
def follow() -> ResponseReturnValue:
    """The link is used up last, so it can be followed again if the merge cannot be recorded."""
    database, token, path = backend().database, request.args.get("token", ""), request.args.get("next", "")
    onward = redirect(
        request.script_root + path if re.fullmatch(OWN_PATH, path) else url_for("movie_ratings.show"), 303
    )
    if request.method == "HEAD":
        return onward
    if user_id := token_owner(database, token):
        if (visitor_id := known_visitor()) not in (None, user_id) and not signed_in_member():
            with suppress(Conflict):  # a banned visitor's votes stay theirs
                job = ask_merge(backend().runtime, MERGE_VISITOR, str(visitor_id), user_id)
                with suppress(Unavailable):  # a slow merge goes on
                    backend().jobs.wait(job, _MERGE_SECONDS)
        if use_token(database, token):
            sign_in(user_id)
            return onward
    return failure(
        410, "It works once, within ten minutes. Sign in again for a new one.", heading="This link has expired"
    )


@blueprint.post("/sign_out")
@needs("open")
def sign_out() -> ResponseReturnValue:
    """Someone who has signed out in another tab has nothing left to do."""
    refuse_unchecked_member()
    if signed_in_member():
        admit_page_write()
        end_session()
    return redirect(url_for("movie_ratings.show"), 303)
