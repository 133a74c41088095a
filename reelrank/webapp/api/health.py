"""Whether the parts behind the web app answer, and how the stream and the disk are doing."""

import logging
from typing import Literal

import msgspec
from apiflask import APIBlueprint
from flask import Response

from reelrank.system.disk import DiskState
from reelrank.webapp.backend import backend
from reelrank.webapp.response.json_answers import documented, json_response

logger = logging.getLogger(__name__)

blueprint = APIBlueprint("health", __name__)

State = Literal["ok", "down"]


class Health(msgspec.Struct):
    """`stream_lag` counts the events that are in the log and not yet served. It is null when that cannot be told.

    Each of `problems` has a `kind`, a `severity`, a `message` and a `remedy`.
    """

    status: State
    message: str
    store: State
    log: State
    database: State
    generation: str | None
    stream_lag: int | None
    stream: Literal["running", "stopped"] | None
    disk: DiskState
    problems: list[dict[str, str]]


@blueprint.get("/healthz")
@documented(blueprint, Health, access="open", errors=[503])
def get_health() -> Response:
    """The state of each part. It is 503 if one is down, or the disk is full."""
    found = backend().runtime.health.quick()
    for part, cause in found.down.items():
        logger.warning("The %s is down: %s", part, cause)
    health = Health(
        status=_state(found.is_down),
        message=" ".join(f"{problem.message} {problem.remedy}" for problem in found.problems) or "Serving.",
        store=_state("store" in found.down),
        log=_state("log" in found.down),
        database=_state("database" in found.down),
        generation=found.stream.generation,
        stream_lag=found.stream.lag,
        stream=None if found.stream.is_at_work is None else "running" if found.stream.is_at_work else "stopped",
        disk=found.disk.state,
        problems=[problem.as_json() for problem in found.problems],
    )
    return json_response(health, 503 if found.is_down else 200)


@blueprint.get("/livez")
@documented(blueprint, dict[str, State], access="open")
def get_liveness() -> dict[str, State]:
    """200 while this process can answer at all. It asks no other part, so an outage drops no host from a balancer."""
    return {"status": "ok"}


def _state(is_down: bool) -> State:
    return "down" if is_down else "ok"
