"""One HTTP request, put together from its pieces as they arrive. Gunicorn's parsers read them, and nothing waits."""

import io
import time
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NoReturn

from gunicorn.asgi.parser import PythonProtocol
from gunicorn.http.body import LengthReader
from gunicorn.http.message import Request
from gunicorn.http.unreader import IterUnreader
from werkzeug.exceptions import RequestEntityTooLarge

MAX_BODY_BYTES = 4 << 20
MAX_UPLOAD_BYTES = 32 << 20  # a form with a file. Its route may allow less, but not more

_MAX_HEAD_BYTES = 1 << 20  # above the parser's limits, so that it names the one that was passed
_IN_MEMORY_BYTES = 256 << 10
_SLOWEST_BYTES_A_SECOND = 1000
_END_OF_HEAD = b"\r\n\r\n"
_CHUNKED_HEAD = b"POST / HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"


class _TooLarge(io.RawIOBase):
    """In the place of a body that was not waited for, so that the app refuses it in its own words."""

    def readinto(self, _: object) -> NoReturn:
        raise RequestEntityTooLarge


class Incoming:
    def __init__(self, config: Any, client: object) -> None:
        self.request: Any = None  # gunicorn's, once the head is here
        self.is_whole = False
        self.received = 0
        self.surplus = b""  # the beginning of the next request
        self._config, self._client = config, client
        self._began = self._heard = time.monotonic()
        self._head = bytearray()
        self._body: IO[bytes] = io.BytesIO()
        self._chunks: Any = None
        self._length = self._limit = 0

    def add(self, piece: bytes) -> None:
        """Raises gunicorn's errors if the request is malformed."""
        self._heard = time.monotonic()
        self.received += len(piece)
        if self.request is None:
            self._add_to_head(piece)
        else:
            self._add_to_body(piece)

    def is_overdue(self, patience: float) -> bool:
        """Silent for that many seconds, or that far behind the slowest link, so that a trickle does not last."""
        return time.monotonic() - patience > min(self._heard, self._began + self.received / _SLOWEST_BYTES_A_SECOND)

    def take_expectation(self) -> bool:
        """Whether the client is waiting to be told to send its body. It is true once."""
        if is_expecting := bool(self.request and self.request._expected_100_continue):
            self.request._expected_100_continue = False
        return is_expecting and not self.is_whole

    def close(self) -> None:
        with suppress(OSError):  # on a full disk, closing a file fails as writing it did
            self._body.close()

    def _add_to_head(self, piece: bytes) -> None:
        searched = max(0, len(self._head) - len(_END_OF_HEAD))
        self._head += piece
        if self._head.find(_END_OF_HEAD, searched) < 0 and len(self._head) <= _MAX_HEAD_BYTES:
            return
        source = IterUnreader([bytes(self._head)])
        self.request = Request(self._config, source, self._client)
        if isinstance(reader := self.request.body.reader, LengthReader):
            self._length = reader.length
        else:
            self._chunks = PythonProtocol(on_body=lambda chunk: self._body.write(chunk))
            self._chunks.feed(_CHUNKED_HEAD)
        if self._length or self._chunks:
            content_type = dict(self.request.headers).get("CONTENT-TYPE", "").lower()
            self._limit = MAX_UPLOAD_BYTES if content_type.startswith("multipart/form-data") else MAX_BODY_BYTES
            self._body = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._add_to_body(source.take_buffered())

    def _add_to_body(self, piece: bytes) -> None:
        if self._chunks:
            self._chunks.feed(piece)
            self.is_whole, self.surplus = self._chunks.is_complete, self._chunks.remaining()
        else:
            missing = self._length - self._body.tell()
            self._body.write(piece[:missing])
            self.is_whole, self.surplus = len(piece) >= missing, piece[missing:]
        # Chunks can be padded without end, so what frames them has a limit too.
        if max(self._length, self._body.tell()) > self._limit or self.received > 2 * MAX_UPLOAD_BYTES:
            self.request.body, self.is_whole = _TooLarge(), True
            self.request.force_close()
        elif self.is_whole:
            self._body.seek(0)
            self.request.body = self._body
