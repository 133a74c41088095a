"""The folder of each kind. A kind is anyone's text, so it never becomes a path as it is."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from reelrank.domain.titles import normalise

DEFAULT_FOLDER = "movies"  # for events without a kind
OVERFLOW_FOLDER = "other"
MAX_UNNAMED_KINDS = 50  # that get a folder, although the `kinds` setting lacks them


def kind_folders(names: Mapping[str, str], unnamed: Sequence[str]) -> dict[str, str]:
    """By kind. No two share a folder, even where letter case is ignored."""
    folders: dict[str, str] = {}
    for kind in [*sorted(names), *unnamed]:
        folder = "-".join(re.findall("[a-z0-9]+", normalise(names.get(kind, kind))))[:40]
        if kind not in names or folder in ("", DEFAULT_FOLDER, OVERFLOW_FOLDER, *folders.values()):
            folder = f"{folder or 'kind'}_{hashlib.sha256(kind.encode()).hexdigest()[:12]}"
        folders[kind] = folder
    return folders
