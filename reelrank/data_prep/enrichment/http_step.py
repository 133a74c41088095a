"""The built-in step: one GET for each id."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from reelrank.data_prep.enrichment.step import InvalidAnswer, Subject
from reelrank.data_prep.stored_catalogue import LINKS
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.system.http import MAX_ANSWER_BYTES, Answer, call, parse_url, retried

TIMEOUT_SECONDS = 5.0

_MAX_REDIRECTS = 3
_HEADERS = {"Accept": "application/json"}


class HttpStep:
    """If its URL names a link in place of `{id}`, it knows only the movies that `links_of` gives for that link."""

    def __init__(
        self, subject: Subject, template: str, token: str | None, links_of: Callable[[str], Mapping[str, str]]
    ) -> None:
        setting = f"enrich_{subject}_url"
        parts, names = parse_url(setting, template), ("id", *(LINKS if subject == "movie" else ()))
        used = [name for name in names if f"{{{name}}}" in parts.path + parts.query]
        if "{" in parts.netloc or len(used) != 1:
            raise ReelrankError(f"The setting {setting} needs {{id}} after the host: http://HOST/{subject}/{{id}}.")
        self.subject: Subject = subject
        self.links = None if used == ["id"] else links_of(used[0])
        self._template, self._placeholder = parts.geturl(), f"{{{used[0]}}}"
        self._token = token

    def look_up(self, subject_id: str) -> dict[str, Any] | None:
        if (asked := subject_id if self.links is None else self.links[subject_id]) in (".", ".."):
            return None  # however it is encoded, it would name another path
        answer = _get(self._template.replace(self._placeholder, quote(asked, safe="")), self._token)
        if answer.status in (404, 410):
            return None
        if answer.status in (401, 403, 407):  # says nothing about this id
            raise Unavailable("service", f"it refused us with {answer.status}")
        if answer.status >= 300:
            raise InvalidAnswer(f"it answered {answer.status}")
        if len(answer.body) > MAX_ANSWER_BYTES:
            raise InvalidAnswer(f"the answer is over {MAX_ANSWER_BYTES:,} bytes")
        try:
            fields = json.loads(answer.body)
        except (ValueError, RecursionError):
            raise InvalidAnswer("the answer is not JSON") from None
        if not isinstance(fields, dict):
            raise InvalidAnswer("the answer is not a JSON object")
        return fields


def _get(url: str, token: str | None) -> Answer:
    for _ in range(_MAX_REDIRECTS + 1):
        answer = retried(partial(call, "GET", url, seconds=TIMEOUT_SECONDS, headers=_HEADERS, token=token))
        if not (300 <= answer.status < 400 and answer.location):
            return answer
        target = urljoin(url, answer.location)
        if urlsplit(target)[:2] != urlsplit(url)[:2]:
            raise InvalidAnswer("it redirects to another scheme, host or port")
        url = target
    raise InvalidAnswer(f"it redirects more than {_MAX_REDIRECTS} times")
