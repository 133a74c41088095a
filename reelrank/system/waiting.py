"""Waiting for a condition, and repeating a chore meanwhile."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def wait_for(condition: Callable[[], bool], seconds: float) -> None:
    """Returns once it holds, or once the time is up."""
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)


@contextmanager
def repeating(name: str, seconds: float, tick: Callable[[], object]) -> Iterator[None]:
    """Calls `tick` in a thread after each pause. The block ends once the last call has returned."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            tick()

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
