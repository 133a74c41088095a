"""Which client a request comes from, and the limit on its requests."""

import math
import re
from collections.abc import Collection, Sequence
from ipaddress import IPv6Address, ip_network
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit
from wsgiref.types import WSGIEnvironment

from flask import Request
from werkzeug.exceptions import TooManyRequests

from reelrank.db.sqlite import SqliteFile
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.system.network import IpAddress, is_loopback, parse_ip

_FORWARDED = {
    "HTTP_X_FORWARDED_PROTO": ("wsgi.url_scheme", "https?"),
    "HTTP_X_FORWARDED_HOST": ("HTTP_HOST", r"[\w.:\[\]-]+"),
    "HTTP_X_FORWARDED_PREFIX": ("SCRIPT_NAME", r"(/[\w.~-]+)+"),
}
_PROXY_HEADERS = ("HTTP_FORWARDED", "HTTP_X_FORWARDED_", "HTTP_X_REAL_IP", "HTTP_VIA")

_SCHEMA = """
    CREATE TABLE minutes (writer TEXT PRIMARY KEY, writes INTEGER NOT NULL, began_ms INTEGER NOT NULL) WITHOUT ROWID;
    CREATE INDEX minutes_by_start ON minutes (began_ms)
"""
_COUNT = "INSERT INTO minutes VALUES (?, ?, ?) ON CONFLICT (writer) DO UPDATE SET writes = writes + excluded.writes"
_COUNTED = "SELECT writes, began_ms FROM minutes WHERE writer = ?"


class Proxies:
    def __init__(self, trusted: Sequence[str]) -> None:
        try:
            self._networks = [ip_network(text, strict=False) for text in trusted]
        except ValueError as error:
            raise ReelrankError(f"Bad setting trusted_proxies: {error}. Give addresses or CIDR ranges.") from None

    def client(self, request: Request) -> IpAddress | None:
        """The nearest address that is not a trusted proxy. Whatever lies beyond it, the client could have written."""
        address = parse_ip(request.remote_addr or "")
        hops = request.headers.get("X-Forwarded-For", "").split(",")
        while self._trusts(address) and hops and (hop := hops.pop().strip()):
            address = parse_ip(hop) or parse_ip(hop.rpartition(":")[0].strip("[]"))  # some proxies add the port
        return address

    def apply(self, environ: WSGIEnvironment) -> None:
        """Give the request the scheme, host and path prefix that the client used, if a trusted proxy tells them."""
        if self._networks and self._trusts(parse_ip(environ.get("REMOTE_ADDR", ""))):
            for header, (key, pattern) in _FORWARDED.items():
                if re.fullmatch(pattern, value := environ.get(header, "").rpartition(",")[2].strip().rstrip("/")):
                    environ[key] = value

    def _trusts(self, address: IpAddress | None) -> bool:
        return address is not None and any(address in network for network in self._networks)


def is_direct(request: Request) -> bool:
    """Whether it comes from this machine, by a name of this machine, and with no sign of a proxy.

    The name matters because a web site can point its own at 127.0.0.1, and a browser then lets it read the answers.
    """
    environ = request.environ
    # nginx adds no header unless it is told to, but then speaks as no local client does.
    is_nginx = environ["SERVER_PROTOCOL"] == "HTTP/1.0" and environ.get("HTTP_CONNECTION") == "close"
    return (
        is_loopback(request.remote_addr or "")
        and is_loopback(urlsplit(f"//{request.host}").hostname or "")
        and not (is_nginx or any(name.startswith(_PROXY_HEADERS) for name in environ))
    )


def subscriber(address: IpAddress | None) -> str:
    """One name for all the addresses of a connection: an IPv6 subscriber has a whole /64 to choose from."""
    return str(ip_network((address, 64), strict=False) if isinstance(address, IPv6Address) else address)


class RateLimit:
    """A writer's period begins with their first write."""

    def __init__(self, path: Path, period: Literal["minute", "day"] = "minute") -> None:
        self._file = SqliteFile(path, part="rate limiter", synchronous="NORMAL", schema=_SCHEMA)
        self._period, self._period_ms = period, {"minute": 60_000, "day": DAY_MS}[period]

    def charge(self, writers: Collection[str], limit: int, what: str = "writes", amount: int = 1) -> None:
        """Count it against each. If any has too little left, count nothing and raise a 429."""
        with self._file.transaction() as connection:
            now = now_ms()
            # A period that begins in the future means that the clock was set back.
            connection.execute("DELETE FROM minutes WHERE began_ms <= ? OR began_ms > ?", (now - self._period_ms, now))
            for writer in writers:
                connection.execute(_COUNT, (writer, amount, now))
                [(writes, began_ms)] = connection.execute(_COUNTED, (writer,))
                if writes > limit:
                    seconds = math.ceil((began_ms + self._period_ms - now) / 1000)
                    wait = f"{seconds} s" if seconds <= 60 else f"{math.ceil(seconds / 3600)} h"
                    raise TooManyRequests(
                        f"Too many {what} for {writer}: the limit is {limit:,} a {self._period}. Try again in {wait}.",
                        retry_after=seconds,
                    )

    def forget(self, writer: str) -> None:
        """Leaves no trace of them in the file."""
        if self._file.path.exists():
            self._file.query("DELETE FROM minutes WHERE writer = ?", (writer,))
            self._file.scrub()
