"""Fetching a data set's zip, once."""

import hashlib
import http.client
import logging
import tempfile
import urllib.request
import zipfile
from pathlib import Path

from reelrank.domain.errors import ReelrankError
from reelrank.system.files import sync_to_disk

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 5  # to connect, and for each wait after that
MAX_DOWNLOAD_BYTES = 2 << 30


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
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        draft = Path(scratch, path.name)
        try:
            _save(url, draft)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise DownloadFailed(url, error if hasattr(error, "code") else getattr(error, "reason", error)) from None
        if not zipfile.is_zipfile(draft):
            raise DownloadFailed(url, "the answer is not a whole zip file")
        sync_to_disk(draft)
        draft.replace(path)
    return path


def _save(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
        while block := response.read(1 << 16):
            if file.tell() + len(block) + (response.length or 0) > MAX_DOWNLOAD_BYTES:
                raise DownloadFailed(url, f"it is over {MAX_DOWNLOAD_BYTES:,} bytes")
            file.write(block)
