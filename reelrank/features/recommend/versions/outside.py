"""Someone else's recommender, asked over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlsplit

import msgspec

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.system import http

PLACEHOLDER = "{user_id}"
_CALLS_AT_ONCE = 16


class _Entry(msgspec.Struct):
    movie_id: str | int


class _Results(msgspec.Struct):
    results: list[_Entry | str | int]


_Answer = _Results | list[_Entry | str | int]
_JSON: "msgspec.json.Decoder[_Answer]" = msgspec.json.Decoder(_Answer)


def url_template(url: str) -> str:
    """If the URL does not say where the user's id goes, it goes at the end of the path."""
    try:
        parts = http.parse_url("url", url)
    except ReelrankError:
        parts = None
    if parts is None or "{" in parts.netloc or not url.isprintable():
        raise ReelrankError(f"The URL is not understood. Write it as http://HOST/PATH/{PLACEHOLDER}.")
    if PLACEHOLDER not in parts.path + parts.query:
        parts = parts._replace(path=f"{parts.path.rstrip('/')}/{PLACEHOLDER}")
    return parts.geturl()


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


class Outside:
    def __init__(self, template: str, seconds: float) -> None:
        self._template = template
        self._seconds = seconds
        # Calls run in threads, since a socket's timeout bounds each read and not their sum.
        self._calls = ThreadPoolExecutor(_CALLS_AT_ONCE, "outside")

    def ask(self, user_id: str) -> list[str]:
        """Movie ids, best first. Raises `Unavailable`."""
        if user_id in (".", ".."):
            raise Unavailable("service", "this user's id would lead to another path")
        url = self._template.replace(PLACEHOLDER, quote(user_id, safe=""))
        call = self._calls.submit(http.call, "GET", url, seconds=self._seconds, headers={})
        try:
            status, _, body = call.result(self._seconds)
        except TimeoutError:
            call.cancel()
            raise Unavailable("service", f"it did not answer within {self._seconds:g} s") from None
        if status != 200:
            raise Unavailable("service", f"it answered {status}")
        try:
            return _movie_ids(body.decode("utf-8-sig").strip())
        except (ValueError, RecursionError):
            raise Unavailable("service", "its answer is not a list of movie ids") from None


def _movie_ids(text: str) -> list[str]:
    if not text.startswith(("[", "{")):
        return [movie_id.strip() for movie_id in text.replace("\n", ",").split(",")]
    found = _JSON.decode(text)
    entries = found.results if isinstance(found, _Results) else found
    return [str(entry.movie_id if isinstance(entry, _Entry) else entry) for entry in entries]
