"""Sends an export's parts to an outside recommender, and starts its build."""

import io
import logging
import re
from functools import partial
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import format_timestamp, now_ms
from reelrank.domain.wording import counted
from reelrank.features.export.layout import ExportManifest, Upload
from reelrank.system.http import Answer, call, parse_url, retried

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 60.0


class Recommender:
    def __init__(self, url: str, token: str | None) -> None:
        self._url = parse_url("export_url", url)
        self._token = token and token.strip()
        if self._token and not re.fullmatch("[!-~]+", self._token):
            raise ReelrankError("The setting export_token must be ASCII without spaces. Leave out the word Bearer.")
        self.target = f"{self._url.scheme}://{self._url.netloc.rpartition('@')[2]}{self._url.path.rstrip('/')}"

    def upload(self, folder: Path, manifest: ExportManifest) -> Upload:
        parts = [file for file in manifest.files if file.table in ("catalogue", "usage")]
        logger.info("Uploading %s to %s", counted(len(parts), "part"), self.target)
        sent = 0
        try:
            for part in parts:
                doing = f"sending {part.path}"
                headers = {"Content-Type": "text/csv; charset=utf-8", "X-Content-SHA256": part.sha256}
                with (folder / part.path).open("rb") as body:
                    retried(partial(self._send, "PUT", f"{manifest.id}/{part.path}", headers, body))
                sent += 1
            doing = "starting the build"
            order = io.BytesIO(msgspec.json.encode(replace(manifest, files=parts, upload=None)))
            # Never retried here: a call that timed out may have started a build all the same.
            answer = self._send("POST", f"{manifest.id}/build", {"Content-Type": "application/json"}, order)
        except ReelrankError as error:
            return Upload("failed", self.target, format_timestamp(now_ms()), sent, f"{doing}: {error}")
        excerpt = answer.body[:1000].decode(errors="replace")
        return Upload("started", self.target, format_timestamp(now_ms()), sent, excerpt)

    def _send(self, method: str, path: str, headers: dict[str, str], body: BinaryIO) -> Answer:
        url = self._url._replace(path=f"{self._url.path.rstrip('/')}/{path}").geturl()
        answer = call(method, url, seconds=TIMEOUT_SECONDS, headers=headers, body=body, token=self._token)
        if answer.status >= 300:
            raise ReelrankError(f"it answered {answer.status}")
        return answer
