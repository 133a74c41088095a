"""Ports on this machine."""

import socket
from collections.abc import Mapping
from contextlib import ExitStack, suppress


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
