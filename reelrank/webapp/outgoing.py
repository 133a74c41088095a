"""One HTTP answer, sent as fast as the client takes it. What it has yet to take is kept, so nothing waits."""

import os
import socket
import time
from collections import deque
from dataclasses import dataclass
from typing import IO, Any


@dataclass
class _Stretch:
    """Of an open file."""

    descriptor: int
    start: int
    end: int


class Outgoing:
    """It stands in for the client's socket, which must not block, while gunicorn writes the answer."""

    def __init__(self, client: socket.socket) -> None:
        self._client = client
        self._unsent: deque[memoryview | _Stretch] = deque()
        self._moved = time.monotonic()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    @property
    def is_sent(self) -> bool:
        return not self._unsent

    def sendall(self, piece: bytes) -> None:
        self._unsent.append(memoryview(piece))
        self.flush()

    def sendfile(self, file: IO[bytes], offset: int, count: int) -> int:
        self._unsent.append(_Stretch(os.dup(file.fileno()), offset, offset + count))
        self.flush()
        return count

    def flush(self) -> None:
        """Raises `OSError` if the answer cannot be finished."""
        while self._unsent:
            try:
                self._send_some(self._unsent[0])
            except BlockingIOError:
                return
            self._moved = time.monotonic()

    def is_overdue(self, patience: float) -> bool:
        return time.monotonic() - patience > self._moved

    def discard(self) -> None:
        while self._unsent:
            self._drop_first()

    def _send_some(self, first: memoryview | _Stretch) -> None:
        if isinstance(first, memoryview):
            self._unsent[0] = rest = first[self._client.send(first) :]
            left = len(rest)
        elif sent := os.sendfile(self._client.fileno(), first.descriptor, first.start, first.end - first.start):
            first.start += sent
            left = first.end - first.start
        else:
            raise OSError("The file has become shorter.")
        if not left:
            self._drop_first()

    def _drop_first(self) -> None:
        if isinstance(first := self._unsent.popleft(), _Stretch):
            os.close(first.descriptor)
