"""A lock on PostgreSQL, which a frozen holder loses as a dead one does."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import psycopg

from reelrank.db.server import lock_key

logger = logging.getLogger(__name__)

IDLE_SECONDS = 20.0

# The setting came with PostgreSQL 14. An older server ends a session only when its client dies.
_END_WHEN_IDLE = "SELECT set_config(name, %s, false) FROM pg_settings WHERE name = 'idle_session_timeout'"


class AdvisoryLock:
    """It has a session of its own, which the server ends, and the lock with it, after `IDLE_SECONDS` of silence."""

    def __init__(self, connect: Callable[[], psycopg.Connection[Any]], name: str, *, shared: bool) -> None:
        self._connect = connect
        self._name = name
        self._take = "SELECT pg_try_advisory_lock_shared(%s)" if shared else "SELECT pg_try_advisory_lock(%s)"
        self._session: psycopg.Connection[Any] | None = None
        self._closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name=f"lock {name}", daemon=True)

    def try_to_take(self) -> bool:
        """Its holder may take it again, which is how it keeps the session busy."""
        if self._session is None or self._session.closed:
            self._session = self._connect()
            self._session.execute(_END_WHEN_IDLE, [f"{IDLE_SECONDS * 1000:.0f}"])
        [(is_taken,)] = self._session.execute(self._take, [lock_key(self._name)])
        return bool(is_taken)

    def keep(self) -> None:
        """Until `close`. A lock that was lost is taken back as soon as it is free."""
        self._keeper.start()

    def close(self) -> None:
        self._closing.set()
        if self._keeper.is_alive():
            self._keeper.join()
        if self._session:
            with closing(self._session), suppress(psycopg.Error):
                self._session.execute("SELECT pg_advisory_unlock_all()")  # closing alone frees it a moment later

    def _keep(self) -> None:
        was_held = True
        while not self._closing.wait(IDLE_SECONDS / 10):
            is_held = False
            with suppress(psycopg.Error):
                is_held = self.try_to_take()
            if was_held and not is_held:
                logger.warning("The lock %r was lost, and will be taken back as soon as it can be.", self._name)
            was_held = is_held
