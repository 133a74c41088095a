"""Calls to someone else's HTTP service, bounded in time and size."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import BinaryIO, NamedTuple
from urllib.parse import SplitResult, urlsplit

import requests
import urllib3
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from reelrank import __version__
from reelrank.domain.errors import ReelrankError, Unavailable

ATTEMPTS = 3
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30
MAX_ANSWER_BYTES = 1 << 20


class Answer(NamedTuple):
    status: int
    location: str | None
    body: bytes  # cut off once it is over `MAX_ANSWER_BYTES`


class _Busy(Unavailable):
    def __init__(self, reply: requests.Response) -> None:
        super().__init__("service", f"it answered {reply.status_code}")
        with suppress(urllib3.exceptions.InvalidHeader):
            self.retry_after = urllib3.Retry().get_retry_after(reply.raw) or 0


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """None is followed. With only `allow_redirects` off, requests still reads a redirect's body to its end."""


def parse_url(setting: str, url: str) -> SplitResult:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    raise ReelrankError(f"The setting {setting} is not understood. Write it as http://HOST/PATH or https://HOST/PATH.")


def call(
    method: str,
    url: str,
    *,
    seconds: float,
    headers: Mapping[str, str],
    body: BinaryIO | None = None,
    token: str | None = None,
) -> Answer:
    """One attempt. Raises `Unavailable` if another might work, and never shows the URL, which may hold a key."""

    def with_token(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    if body:
        body.seek(0)
    headers = {"User-Agent": f"reelrank/{__version__}", **headers}
    auth = with_token if token else None  # as a plain header it would lose to ~/.netrc
    try:
        with (
            _Session() as session,
            session.request(method, url, data=body, headers=headers, auth=auth, timeout=seconds, stream=True) as reply,
        ):
            if reply.status_code >= 500 or reply.status_code in (408, 429):
                raise _Busy(reply)
            return Answer(reply.status_code, reply.headers.get("Location"), _read(reply, seconds))
    except (requests.Timeout, urllib3.exceptions.TimeoutError, TimeoutError):
        raise Unavailable("service", f"it did not answer within {seconds:g} s") from None
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise Unavailable("service", f"the connection failed ({type(error).__name__})") from None


def retried(attempt: Callable[[], Answer]) -> Answer:
    def pause(state: RetryCallState) -> float:
        asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
        return min(max(asked, FIRST_PAUSE_SECONDS * state.attempt_number), LONGEST_PAUSE_SECONDS)

    again = retry_if_exception_type(Unavailable)
    return Retrying(retry=again, stop=stop_after_attempt(ATTEMPTS), wait=pause, reraise=True)(attempt)


def _read(reply: requests.Response, seconds: float) -> bytes:
    body, deadline = bytearray(), time.monotonic() + seconds
    while len(body) <= MAX_ANSWER_BYTES and (chunk := reply.raw.read1(1 << 16, decode_content=True)):
        if time.monotonic() > deadline:  # the socket's own timeout starts again with every byte
            raise TimeoutError
        body += chunk
    return bytes(body)
