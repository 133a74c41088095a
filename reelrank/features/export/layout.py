"""An export's layout: the columns that a feature table may have, and the folder of each kind."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from reelrank.domain.errors import ReelrankError
from reelrank.domain.titles import normalise
from reelrank.features.export.settings import ExportSettings

# Over the usage rows of one user, or one item, in one kind.
MEASURES = {
    "ratings": "count(rating)",
    "mean_rating": "avg(rating)",
    "watches": "count_if(type = 'watch')",
    "shows": "count(DISTINCT show)",
    "first_time": "min(time)",
    "last_time": "max(time)",
}
ITEM_FIELDS = ("title", "year", "genres", "imdb_id", "runtime")
LOOKUP_PREFIX = "lookup_"
EXPORTS_FOLDER = "exports"  # in the home
DEFAULT_FOLDER = "movies"  # for events without a kind
OVERFLOW_FOLDER = "other"
MAX_UNNAMED_KINDS = 50  # that get a folder, although the `kinds` setting lacks them


def check_columns(settings: ExportSettings) -> None:
    measures = [name for name in settings.export_user_columns if not is_looked_up(name)]
    _check("export_user_columns", measures, ["user_id", *MEASURES, f"{LOOKUP_PREFIX}FIELD"])
    _check("export_item_columns", settings.export_item_columns, ["item_id", *MEASURES, *ITEM_FIELDS])


def user_columns(settings: ExportSettings) -> list[str]:
    return list(dict.fromkeys(["user_id", *settings.export_user_columns]))


def item_columns(settings: ExportSettings) -> list[str]:
    return list(dict.fromkeys(["item_id", *settings.export_item_columns]))


def is_looked_up(column: str) -> bool:
    return column.startswith(LOOKUP_PREFIX) and column != LOOKUP_PREFIX


def _check(setting: str, names: Sequence[str], known: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise ReelrankError(f"Unknown column in {setting}: {', '.join(unknown)}. Choose from {', '.join(known)}.")


def kind_folders(names: Mapping[str, str], unnamed: Sequence[str]) -> dict[str, str]:
    """By kind. No two share a folder, even where letter case is ignored."""
    folders: dict[str, str] = {}
    for kind in [*sorted(names), *unnamed]:
        folder = "-".join(re.findall("[a-z0-9]+", normalise(names.get(kind, kind))))[:40]
        if kind not in names or folder in ("", DEFAULT_FOLDER, OVERFLOW_FOLDER, *folders.values()):
            folder = f"{folder or 'kind'}_{hashlib.sha256(kind.encode()).hexdigest()[:12]}"
        folders[kind] = folder
    return folders
