"""Whether the parts behind the web app answer, and how far the stream is behind."""

import logging
from typing import Literal

import msgspec
from apiflask import APIBlueprint
from flask import Response
from sqlalchemy import literal, select

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.eventlog.base import distance
from reelrank.serving.queries import NothingPublished
from reelrank.serving.store import NoSuchTable
from reelrank.webapp.backend import backend, live_view
from reelrank.webapp.responses import documented, json_response

logger = logging.getLogger(__name__)

blueprint = APIBlueprint("health", __name__)

State = Literal["ok", "down"]


class Health(msgspec.Struct):
    """`stream_lag` counts the events that are in the log and not yet served. It is null when that cannot be told."""

    status: State
    message: str
    store: State
    log: State
    database: State
    generation: str | None
    stream_lag: int | None


@blueprint.get("/healthz")
@documented(blueprint, Health, access="open", errors=[503])
def get_health() -> Response:
    """The state of each part."""
    health = _check()
    return json_response(health, 200 if health.status == "ok" else 503)


@blueprint.get("/livez")
@documented(blueprint, dict[str, State], access="open")
def get_liveness() -> dict[str, State]:
    """200 while this process can answer at all. It asks no other part, so an outage drops no host from a balancer."""
    return {"status": "ok"}


def _check() -> Health:
    health = Health("ok", "Serving.", store="ok", log="ok", database="ok", generation=None, stream_lag=None)
    applied = None
    try:
        view = live_view()
        health.generation, applied = view.generation.id, view.progress().offsets
    except NothingPublished as error:
        health.message = str(error)
    except (Unavailable, NoSuchTable) as error:
        logger.warning("The store is down: %s", error)
        health.store = "down"
    try:
        end = backend().log.extent().end
        health.stream_lag = None if applied is None else distance(applied, end)
    except Unavailable as error:
        logger.warning("The log is down: %s", error)
        health.log = "down"
    try:
        backend().database.query(select(literal(1)))
    except ReelrankError as error:
        logger.warning("The database is down: %s", error)
        health.database = "down"
    if down := [part for part in ("store", "log", "database") if getattr(health, part) == "down"]:
        health.status, health.message = "down", f"Cannot reach the {' or the '.join(down)}."
    return health
