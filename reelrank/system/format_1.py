"""Format 1 kept in files of the home what is now documents in the database."""

import shutil
from pathlib import Path

import msgspec

from reelrank.domain.errors import ReelrankError
from reelrank.system.files import write_atomically

JOB_LOCKS = ("up", "history", "stream", "batch", "load", "readers", "run")  # a web worker holds `history`

_FILES = {
    "manifest": "master/manifest.json",
    "served": "master/served.json",
    "erased": "erased.json",
    "draft": "scratch/load/segment",
}


def gather_documents(root: Path, folder: Path, home_id: str) -> None:
    """Write those files as documents in `folder`. All are there before any file goes, so a kill loses nothing."""
    if not (files := {name: root / path for name, path in _FILES.items() if (root / path).exists()}):
        return
    if not (last := folder / "site.json").exists():
        try:
            found = _as_documents({name: path.read_bytes() for name, path in files.items()})
        except (msgspec.DecodeError, TypeError) as error:
            raise ReelrankError(f"A file of {root} is damaged ({error}). Restore it from a backup.") from None
        if (secret := root / "web" / "cookie-secret").exists():
            found["cookie-secret"] = secret.read_text()
        # The warehouse and HBase were marked with the home's id, so that becomes the site's.
        for name, value in (found | {last.stem: home_id}).items():
            write_atomically(folder / f"{name}.json", msgspec.json.encode(value))
    for path in *files.values(), *root.glob("hive/*.json"):
        path.unlink(missing_ok=True)
    shutil.rmtree(root / "scratch", ignore_errors=True)


def _as_documents(contents: dict[str, bytes]) -> dict[str, object]:
    draft = contents.pop("draft", b"").decode()
    found = {name: value for name, content in contents.items() if (value := msgspec.json.decode(content))}
    if draft or "manifest" in found:
        manifest = {"buckets": 1, "discarded": []} | found.get("manifest", {})
        found["manifest"] = manifest | {"discarded": dict.fromkeys(manifest["discarded"], 0), "draft": draft or None}
    return found
