"""Waiting for a condition, and work that goes on in a thread meanwhile."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

_Item = TypeVar("_Item")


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


def read_ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """The next item is made while the caller works on this one. None of them may be None."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
