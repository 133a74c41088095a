"""The routes about a user as a whole, and bans in the body of `POST /api/events`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
from apiflask import APIBlueprint
from flask import Response, url_for
from pydantic import Field

from reelrank.domain.errors import Unavailable
from reelrank.domain.events import Ban, checked_profile
from reelrank.domain.ids import clean_user_id
from reelrank.domain.profiles import Value
from reelrank.domain.scores import displayed
from reelrank.features.members import ARCHIVE, MERGE
from reelrank.features.members.asking import added_up, ask_erasure, ask_merge
from reelrank.features.members.bans import latest_bans, set_ban, tell_features
from reelrank.features.members.links import new_token
from reelrank.features.members.routes.sign_in import OWN_PATH
from reelrank.features.members.summary import UserSummary, summarise
from reelrank.webapp.api.bodies import Merge, checked_items, converted, read_merge, read_object
from reelrank.webapp.api.events import AnyRecord, RecordKind, Records, Sending
from reelrank.webapp.api.users import accept
from reelrank.webapp.backend import backend, live_view, public_address
from reelrank.webapp.receipts import receipt_for_all, receipt_for_job
from reelrank.webapp.request.parameters import Parameters
from reelrank.webapp.response.json_answers import Receipt, documented, json_response

blueprint = APIBlueprint("members", __name__, url_prefix="/api/users/<segment:user_id>")


class Landing(Parameters):
    next: str | None = Field(None, pattern=OWN_PATH, description="The path, on this site, that the link leads to.")


class SignInLink(msgspec.Struct):
    url: str


class ErasureReceipt(msgspec.Struct):
    """Unless `done`, files are rewritten once the running jobs have ended. `waiting` says where the user may remain."""

    done: bool
    receipt: str
    removed: dict[str, int] = {}
    waiting: list[str] = []


@blueprint.get("")
@documented(blueprint, UserSummary, access="read")
def get_user(user_id: str) -> Response:
    """A user's ratings in figures, and their profile. Someone unknown has none."""
    view, user_id = live_view(), clean_user_id(user_id)
    versions = view.versions(user_id, "votes")
    for movie_id in view.fields().hidden & versions.keys():
        del versions[movie_id]
    return json_response(summarise(view, user_id, versions, displayed))


@blueprint.patch("")
@documented(blueprint, Receipt, status=202, takes=dict[str, Value | None], access="write")
def change_profile(user_id: str) -> Response:
    """Set the fields of a user's profile that the body names. Null clears one."""
    return accept([checked_profile(user_id, read_object(), received_ms=backend().clock.received_ms(user_id, ""))])


@blueprint.put("/ban")
@documented(blueprint, Receipt, status=202, access="admin")
def ban_user(user_id: str) -> Response:
    """Stop all of a user's votes and reviews from counting, old and new. Nothing is deleted."""
    return _set_ban(clean_user_id(user_id), banned=True)


@blueprint.delete("/ban")
@documented(blueprint, Receipt, status=202, access="admin")
def unban_user(user_id: str) -> Response:
    """Let a banned user's votes and reviews count again."""
    return _set_ban(clean_user_id(user_id), banned=False)


@blueprint.post("/merge")
@documented(blueprint, Receipt, status=202, takes=Merge, access="write", errors=[409])
def merge_users(user_id: str) -> Response:
    """Make all that a user has done another's. Where both rated a movie, the later rating counts."""
    user_id, into = clean_user_id(user_id), read_merge()
    live_view()  # a site with nothing published says so, and no job is left behind
    job = ask_merge(backend().runtime, MERGE, user_id, into)
    return json_response(Receipt(backend().jobs.wait(job), receipt_for_job(job)), 202)


@blueprint.post("/sign-in")
@blueprint.input(Landing, location="query", arg_name="asked")
@documented(blueprint, SignInLink, access="write")
def create_sign_in_link(user_id: str, asked: Landing) -> Response:
    """A link that works once, within ten minutes. The pages then act for this user."""
    path = url_for("sign_in.follow", token=new_token(backend().database, clean_user_id(user_id)), next=asked.next)
    return json_response(SignInLink(public_address(path)))


@blueprint.get("/export")
@documented(blueprint, dict[str, Any], access="read")
def export_user(user_id: str) -> Response:
    """All that is held on a user."""
    from reelrank.features.members import export  # the web app seldom needs Arrow

    user_id, jobs = clean_user_id(user_id), backend().jobs
    backend().runtime.join_site()
    jobs.wait(jobs.ask(ARCHIVE))
    return json_response(export.export_user(backend().runtime, user_id))


@blueprint.delete("")
@documented(blueprint, ErasureReceipt, status=202, access="admin")
def erase_user(user_id: str) -> Response:
    """Remove a user for good."""
    job, jobs = ask_erasure(backend().runtime, clean_user_id(user_id)), backend().jobs
    try:
        purge, hidden = jobs.wait(job)
        removed, waiting = jobs.wait(purge)
        return json_response(ErasureReceipt(True, receipt_for_job(job), added_up(hidden, removed), waiting), 202)
    except Unavailable:
        return json_response(ErasureReceipt(False, receipt_for_job(job)), 202)


def _set_ban(user_id: str, *, banned: bool) -> Response:
    set_ban(backend().runtime, user_id, backend().clock.received_ms(user_id, ""), banned=banned)
    return json_response(Receipt(1, receipt_for_all()), 202)


class _Ban(AnyRecord):
    user_id: str | int
    banned: bool


def _prepare_bans(records: Records) -> Sending:
    bans = checked_items(records, _checked_ban)
    # A ban of an earlier time may lose to one that is logged already, and its user's reviews must follow the winner.
    dated = {
        ban.user_id for ban, record in zip(bans, records.values(), strict=True) if record.get("time_ms") is not None
    }
    return _sending_bans(bans, latest_bans(backend().runtime, dated) if dated else [])


def _checked_ban(record: dict[str, Any]) -> Ban:
    new = converted(record, _Ban)
    return Ban(clean_user_id(new.user_id), new.banned, new.time(backend().clock.received_ms(new.user_id, "")))


@contextmanager
def _sending_bans(bans: Sequence[Ban], known: Sequence[Ban]) -> Iterator[Sequence[Ban]]:
    for winner in {ban.user_id: ban for ban in sorted([*known, *bans], key=lambda ban: ban.version)}.values():
        tell_features(backend().runtime, winner)
    yield bans


BANS = RecordKind("admin", _prepare_bans)
