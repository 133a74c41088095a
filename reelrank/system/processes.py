"""This process, and whether one that left a record is still there."""

import gc
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil


@cache
def this_host() -> str:
    """Containers can share a host name without seeing one another's processes, so it names their namespace too."""
    with suppress(OSError):
        return f"{socket.gethostname()} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def has_ended(host: str, pid: int) -> bool:
    """False for a process of another host, where there is no telling."""
    try:
        return host == this_host() and psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def collect_garbage_rarely() -> None:
    """Rows form no cycles, and at the usual threshold the search for some takes a fifth of the time."""
    gc.set_threshold(200_000)
