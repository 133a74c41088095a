"""Where a request comes from, seen through the proxies that the operator has named."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from flask import Request

from reelrank.domain.errors import ReelrankError

Address = IPv4Address | IPv6Address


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

    def is_https(self, request: Request) -> bool:
        forwarded = request.headers.get("X-Forwarded-Proto") == "https"
        return request.is_secure or (forwarded and self._trusts(_parse(request.remote_addr or "")))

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
