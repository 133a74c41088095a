"""A standalone master gives a job every free core, and a stream that started later would get none."""

import logging
from urllib.parse import urlsplit

import msgspec
import requests

from reelrank.domain.errors import Unavailable
from reelrank.system.network import REQUEST_SECONDS, Address

logger = logging.getLogger(__name__)

_USUAL_PAGE_PORT = 8080


class _Application(msgspec.Struct):
    id: str
    name: str
    cores: int


class _Worker(msgspec.Struct):
    port: int
    state: str


class Cluster(msgspec.Struct):
    status: str
    cores: int
    coresused: int
    activeapps: list[_Application]
    workers: list[_Worker]


def read_cluster(page: str) -> Cluster:
    """As the master's page gives it."""
    try:
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            answer = session.get(f"{page.rstrip('/')}/json/", timeout=REQUEST_SECONDS)
        return msgspec.json.decode(answer.content, type=Cluster)
    except (requests.RequestException, msgspec.DecodeError) as error:
        raise Unavailable("spark", str(error)) from error


def usual_page(master: str) -> str:
    """Of the first master that it names."""
    return f"http://{Address(urlsplit(master.partition(',')[0]).hostname or '', _USUAL_PAGE_PORT)}"


def cores_to_keep(page: str, job_id: str, stream_name: str, stream_cores: int) -> int | None:
    """The limit that the job needs, if it has left too few free. It never raises one that the master has set."""
    try:
        cluster = read_cluster(page)
    except Unavailable:
        logger.warning("The Spark master's page is not at %s, so this job may take the stream's cores.", page)
        return None
    free, taken = cluster.cores - cluster.coresused, sum(app.cores for app in cluster.activeapps if app.id == job_id)
    if free >= stream_cores:
        return None
    # Also while the stream holds its cores: the job would take them if it died. A job that got none yet waits for more.
    held = sum(app.cores for app in cluster.activeapps if app.name == stream_name)
    return max(1, (taken or cluster.cores - held) - max(0, stream_cores - held - free))
