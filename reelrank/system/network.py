"""Addresses, ports, and what the clients of remote servers share."""

import os
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

import tenacity

from reelrank.domain.errors import ReelrankError, Unavailable

REQUEST_SECONDS = 4  # for a web request, which would rather fail than wait for a server
JOB_SECONDS = 60  # for a job, which should ride out a restart

T = TypeVar("T")
IpAddress = IPv4Address | IPv6Address

_until_restarted = tenacity.Retrying(
    retry=tenacity.retry_if_exception_type(Unavailable),
    stop=tenacity.stop_after_delay(JOB_SECONDS),
    wait=tenacity.wait_exponential(0.02, max=2),
    reraise=True,
)


class Address(NamedTuple):
    host: str
    port: int
    username: str | None = None
    password: str | None = None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(setting: str, url: str, scheme: str, default_port: int) -> Address:
    try:
        parts = urlsplit(url)
        if parts.scheme == scheme and parts.hostname and parts.path in ("", "/") and not parts.query:
            username, password = (text and unquote(text) for text in (parts.username, parts.password))
            return Address(parts.hostname, parts.port or default_port, username, password)
    except ValueError:
        pass
    raise ReelrankError(f"REELRANK_{setting.upper()} is not understood. Write it as {scheme}://HOST:{default_port}.")


def parse_ip(text: str) -> IpAddress | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def is_loopback(host: str) -> bool:
    return address.is_loopback if (address := parse_ip(host)) else host == "localhost"


def take_proxies_from_environment_alone() -> None:
    """With no variable about proxies, urllib asks macOS, and that can crash a forked process."""
    if not any(name.lower().endswith("_proxy") and value for name, value in os.environ.items()):
        os.environ["no_proxy"] = "localhost"


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Around the imports of a client that is not installed by default."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ReelrankError(
            f"This needs the package {error.name}. In reelrank's folder, run: pip install '.[{extra}]'"
        ) from None


class Breaker:
    """While a server is down, one thread at a time waits for it and the others fail at once.

    Otherwise every thread of a web worker ends up waiting, and requests that do not need that server starve.
    """

    def __init__(self) -> None:
        self._outage: Unavailable | None = None
        self._probe = threading.Lock()

    @contextmanager
    def guard(self) -> Iterator[None]:
        outage = self._outage
        if outage and not self._probe.acquire(blocking=False):
            raise Unavailable(outage.part, outage.message)
        try:
            yield
        except Unavailable as error:
            self._outage = error
            raise
        else:
            self._outage = None
        finally:
            if outage:
                self._probe.release()


class Patience:
    """How a client meets an outage. A job's waits a minute for the server to come back, and a request's does not."""

    def __init__(self, *, patient: bool, has_answered: bool = False) -> None:
        self.has_answered = has_answered
        self.seconds = JOB_SECONDS if patient else REQUEST_SECONDS
        self._patient = patient
        self._breaker = Breaker()

    def call(self, attempt: Callable[[], T]) -> T:
        """`attempt` raises `Unavailable`, and must be safe to repeat."""
        if not self._patient:
            with self._breaker.guard():
                return attempt()
        # An address that has never answered is likelier wrong than restarting.
        return _until_restarted(attempt) if self.has_answered else attempt()


def free_ports(preferred: Mapping[str, int], avoid: set[int]) -> dict[str, int]:
    """For each name, its preferred port if nothing listens there, or else another. No two are the same."""
    ports = {}
    with ExitStack() as held:
        for name, port in preferred.items():
            with suppress(OSError):
                ports[name] = port and _hold(held, port)
        for name in preferred:
            while not ports.get(name):
                if (port := _hold(held, 0)) not in avoid:
                    ports[name] = port
    return ports


def free_port(preferred: int = 0) -> int:
    return free_ports({"port": preferred}, set())["port"]


def _hold(held: ExitStack, port: int) -> int:
    return int(held.enter_context(socket.create_server(("127.0.0.1", port))).getsockname()[1])
