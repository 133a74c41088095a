"""Which client a request comes from, and the limit on its requests."""

import math
import re
from collections.abc import Collection, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path
from wsgiref.types import WSGIEnvironment

from flask import Request
from werkzeug.exceptions import TooManyRequests

from reelrank.db.sqlite import SqliteFile
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms

Address = IPv4Address | IPv6Address
_MINUTE_MS = 60_000
_FORWARDED = {
    "HTTP_X_FORWARDED_PROTO": ("wsgi.url_scheme", "https?"),
    "HTTP_X_FORWARDED_HOST": ("HTTP_HOST", r"[\w.:\[\]-]+"),
    "HTTP_X_FORWARDED_PREFIX": ("SCRIPT_NAME", r"(/[\w.~-]+)+"),
}

_SCHEMA = """
    CREATE TABLE minutes (writer TEXT PRIMARY KEY, writes INTEGER NOT NULL, began_ms INTEGER NOT NULL) WITHOUT ROWID;
    CREATE INDEX minutes_by_start ON minutes (began_ms)
"""
_COUNT_WRITE = """
    INSERT INTO minutes VALUES (?, 1, ?) ON CONFLICT (writer) DO UPDATE SET writes = writes + 1
    RETURNING writes, began_ms
"""


class Proxies:
    def __init__(self, trusted: Sequence[str]) -> None:
        try:
            self._networks = [ip_network(text, strict=False) for text in trusted]
        except ValueError as error:
            raise ReelrankError(f"Bad setting trusted_proxies: {error}. Give addresses or CIDR ranges.") from None

    def client(self, request: Request) -> Address | None:
        """The nearest address that is not a trusted proxy. Whatever lies beyond it, the client could have written."""
        address = _parse(request.remote_addr or "")
        hops = request.headers.get("X-Forwarded-For", "").split(",")
        while self._trusts(address) and hops and (hop := hops.pop().strip()):
            address = _parse(hop) or _parse(hop.rpartition(":")[0].strip("[]"))  # some proxies add the port
        return address

    def apply(self, environ: WSGIEnvironment) -> None:
        """Give the request the scheme, host and path prefix that the client used, if a trusted proxy tells them."""
        if self._networks and self._trusts(_parse(environ.get("REMOTE_ADDR", ""))):
            for header, (key, pattern) in _FORWARDED.items():
                if re.fullmatch(pattern, value := environ.get(header, "").rpartition(",")[2].strip().rstrip("/")):
                    environ[key] = value

    def _trusts(self, address: Address | None) -> bool:
        return address is not None and any(address in network for network in self._networks)


def subscriber(address: Address | None) -> str:
    """One name for all the addresses of a connection: an IPv6 subscriber has a whole /64 to choose from."""
    return str(ip_network((address, 64), strict=False) if isinstance(address, IPv6Address) else address)


def _parse(text: str) -> Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


class RateLimit:
    """A writer's minute begins with their first write."""

    def __init__(self, path: Path) -> None:
        self._file = SqliteFile(path, part="rate limiter", synchronous="NORMAL")

    def charge(self, writers: Collection[str], per_minute: int, what: str = "writes") -> None:
        """Count one write against each. If any has none left, count nothing and raise a 429."""
        self._file.create(_SCHEMA)
        with self._file.transaction() as connection:
            now = now_ms()
            # A minute that begins in the future means that the clock was set back.
            connection.execute("DELETE FROM minutes WHERE began_ms <= ? OR began_ms > ?", (now - _MINUTE_MS, now))
            for writer in writers:
                [(writes, began_ms)] = connection.execute(_COUNT_WRITE, (writer, now))
                if writes > per_minute:
                    seconds = math.ceil((began_ms + _MINUTE_MS - now) / 1000)
                    raise TooManyRequests(
                        f"Too many {what} for {writer}: the limit is {per_minute} a minute. Try again in {seconds} s.",
                        retry_after=seconds,
                    )

    def forget(self, writer: str) -> None:
        """Leaves no trace of them in the file."""
        if self._file.path.exists():
            self._file.query("DELETE FROM minutes WHERE writer = ?", (writer,))
            self._file.scrub()
