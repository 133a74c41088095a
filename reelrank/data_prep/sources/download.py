"""Fetching a data set's zip, once."""

import hashlib
import logging
import zipfile
from pathlib import Path

import requests

from reelrank.domain.errors import ReelrankError
from reelrank.system.files import replacing

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 5  # to connect, and for each wait after that
MAX_DOWNLOAD_BYTES = 2 << 30

_NOT_WHOLE = "the answer is not a whole zip file"


class DownloadFailed(ReelrankError):
    def __init__(self, url: str, cause: object) -> None:
        super().__init__(f"Could not download {url}: {cause}.")


def fetch(url: str, folder: Path) -> Path:
    """The zip at `url`, kept in `folder`. It is there whole or not at all."""
    path = folder / f"{hashlib.sha256(url.encode()).hexdigest()[:12]}.zip"
    if zipfile.is_zipfile(path):
        return path
    if not url.lower().startswith(("http://", "https://")):
        raise DownloadFailed(url, "the address must begin with https:// or http://")
    logger.info("Downloading %s", url)
    with replacing(path) as draft:
        try:
            _save(url, draft)
        except requests.exceptions.ChunkedEncodingError:  # any answer that breaks off
            raise DownloadFailed(url, _NOT_WHOLE) from None
        except (OSError, ValueError) as error:
            raise DownloadFailed(url, _root_cause(error)) from None
        if not zipfile.is_zipfile(draft):
            raise DownloadFailed(url, _NOT_WHOLE)
    return path


def _save(url: str, path: Path) -> None:
    with requests.get(url, timeout=TIMEOUT_SECONDS, stream=True) as response, path.open("wb") as file:
        if not response.ok:
            raise DownloadFailed(url, f"HTTP Error {response.status_code}: {response.reason}")
        for block in response.iter_content(1 << 16):
            if file.tell() + len(block) + (response.raw.length_remaining or 0) > MAX_DOWNLOAD_BYTES:
                raise DownloadFailed(url, f"it is over {MAX_DOWNLOAD_BYTES:,} bytes")
            file.write(block)


def _root_cause(error: BaseException) -> BaseException:
    """The socket's own words, from beneath those of requests and urllib3."""
    inner = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return _root_cause(inner) if inner else error
