"""Each request's id, and its line in the log.

No query string, cookie or Referer is logged. What is logged of the client's own text first loses its secrets.
"""

import logging
import random
import re
import time
from urllib.parse import quote

from flask import Flask, Response, g, request

from reelrank.settings import WebSettings
from reelrank.system.logs import request_id
from reelrank.webapp.request.clients import Proxies

logger = logging.getLogger("reelrank.access")
logger.setLevel(logging.INFO)  # whatever `log_level` is, since it has a setting of its own

HEADER = "X-Request-ID"

_HARMLESS_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:=-]{0,127}")
# A key, a sign-in token and a cookie are each so long a run of base64. Slugs and hex digests have no capitals.
_LONG_RUN = re.compile(r"[A-Za-z0-9_.-]{40,}")
_MASK = "REDACTED"
_MOST_CHARACTERS = 500
_LINE = "%(client)s %(method)s %(path)s %(status)d %(bytes)d B %(duration_ms).1f ms %(request_id)s"


def install(app: Flask, settings: WebSettings, proxies: Proxies) -> None:
    """Call it before other hooks are added, so that it sees every request first and its answer last."""
    own_key = settings.api_key.get_secret_value() if settings.api_key else ""

    def without_secrets(text: str) -> str:
        text = text.replace(own_key, _MASK) if own_key else text
        return _LONG_RUN.sub(lambda run: run[0] if run[0] == run[0].lower() else _MASK, text)

    def loggable(text: str) -> str:
        """A query string whose `?` was percent-encoded has become part of the path."""
        return quote(without_secrets(text).partition("?")[0][:_MOST_CHARACTERS], safe="/%:,@+", errors="replace")

    @app.before_request
    def begin() -> None:
        given = request.environ.get("HTTP_X_REQUEST_ID")
        is_harmless = given and _HARMLESS_ID.fullmatch(given) and without_secrets(given) == given
        request_id.set(given if is_harmless else random.randbytes(16).hex())
        g.began = time.perf_counter()

    @app.after_request
    def end(response: Response) -> Response:
        response.headers.add(HEADER, request_id.get() or "")
        if settings.access_log:
            key = g.get("key")
            fields = {
                "client": str(proxies.client(request)),
                "caller": key.name if key else None,
                "method": loggable(request.method),
                "path": loggable(request.path),
                "status": response.status_code,
                "bytes": response.content_length or 0,
                "duration_ms": round((time.perf_counter() - g.began) * 1000, 1),
                "request_id": request_id.get(),
            }
            logger.info(_LINE, fields, extra=fields)
        return response

    @app.teardown_request
    def forget(_: object) -> None:
        request_id.set(None)

    def log_exception(exc_info: object) -> None:
        """Flask's own would give the path as it came."""
        app.logger.exception("%s %s failed (%s)", loggable(request.method), loggable(request.path), request_id.get())

    app.log_exception = log_exception  # type: ignore[method-assign]
