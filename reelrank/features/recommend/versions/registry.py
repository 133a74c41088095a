"""Every version of every model, and which one is live. A version's record never changes once it is registered."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from reelrank.db.database import Database
from reelrank.db.server import allow_long_pauses, insert_numbered
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.features.recommend.tables import model_promotions, model_versions
from reelrank.system.files import sync_to_disk
from reelrank.warehouse.master.shared_folder import SharedFolder

OUTSIDE = "outside"


class Version(NamedTuple):
    label: str
    model: str
    created_ms: int
    settings: Mapping[str, Any]
    data: Mapping[str, Any]  # what it was trained on: the last load, the log's offsets and some counts
    scores: Mapping[str, float]  # offline; empty if there was too little data to tell


class Promotion(NamedTuple):
    label: str
    reason: str
    promoted_ms: int
    is_rolled_back: bool


# It is worked out from the serving store, so it needs no training, no files and no database.
POPULARITY = Version("popularity", "popularity", 0, {}, {}, {})

_NOT_ROLLED_BACK = ~model_promotions.c.is_rolled_back
_IN_FORCE = select(model_promotions.c.label).where(_NOT_ROLLED_BACK).order_by(model_promotions.c.id.desc())
_LIVE_LABEL = _IN_FORCE.suffix_with("LIMIT 1")  # `limit` would add parameters, which `query_often` does not fill in


class Registry:
    def __init__(self, database: Database, files: SharedFolder) -> None:
        self._database = database
        self._files = files
        self.root = files.local

    def versions(self) -> list[Version]:
        """Oldest first. The built-in `popularity` is not among them."""
        with self._database.reading() as connection:
            return _versions(connection)

    def find(self, label: str) -> Version:
        if label == POPULARITY.label:
            return POPULARITY
        with self._database.reading() as connection:
            return _find(connection, label)

    def live(self) -> Version | None:
        with self._database.reading() as connection:
            return next((_find(connection, label) for label in connection.scalars(_LIVE_LABEL)), None)

    def live_label(self) -> str:
        return next((label for (label,) in self._database.query_often(_LIVE_LABEL, {})), POPULARITY.label)

    def promotions(self) -> list[Promotion]:
        """Oldest first."""
        query = select(*(model_promotions.c[name] for name in Promotion._fields)).order_by(model_promotions.c.id)
        return [Promotion(*row) for row in self._database.query(query)]

    def folder(self, version: Version) -> Path:
        """On this host, fetched if another trained it."""
        return self._files.fetch(version.label)

    def register(
        self,
        model: str,
        settings: Mapping[str, Any],
        data: Mapping[str, Any] | None = None,
        scores: Mapping[str, float] | None = None,
        draft: Path | None = None,
    ) -> Version:
        """`draft` is a folder under `root` with the version's files. It is in place before anyone can see the row."""
        row = {"model": model, "created_ms": now_ms(), "settings": settings, "data": data or {}, "scores": scores or {}}
        with self._database.transaction() as connection:
            version = _find(connection, f"{model}-{insert_numbered(connection, model_versions, row)}")
            if draft:
                allow_long_pauses(connection)
                self.replace_files(version, draft)  # of a run that died before its commit, if any
        return version

    def replace_files(self, version: Version, draft: Path) -> None:
        self._files.delete(version.label)
        draft.rename(self.root / version.label)
        sync_to_disk(self.root)
        self._files.publish(version.label)

    def promote(self, label: str, reason: str) -> None:
        """Does nothing if it is live already."""
        with self._database.transaction() as connection:
            _find(connection, label)
            if label != connection.scalar(_LIVE_LABEL):
                row = {"label": label, "reason": reason, "promoted_ms": now_ms(), "is_rolled_back": False}
                connection.execute(insert(model_promotions).values(row))

    def roll_back(self) -> Version:
        """Undoes the latest promotion. Returns what serves now."""
        with self._database.transaction() as connection:
            if (latest := connection.scalar(_IN_FORCE.with_only_columns(model_promotions.c.id).limit(1))) is None:
                raise ReelrankError("No model is live, so there is nothing to roll back. See `reelrank models list`.")
            undone = model_promotions.c.id == latest
            connection.execute(update(model_promotions).where(undone).values(is_rolled_back=True))
            return _find(connection, connection.scalar(_LIVE_LABEL) or POPULARITY.label)

    def prune(self, keep: int, spare: Collection[str] = ()) -> list[str]:
        """Deletes all but the newest `keep` trained versions, and returns their labels.

        The live version, the one that a rollback would bring back, and those in `spare` stay.
        """
        with self._database.transaction() as connection:
            needed = {*spare, *connection.scalars(_IN_FORCE.limit(2))}
            trained = [version.label for version in _versions(connection) if version.model != OUTSIDE]
            labels = [label for label in trained[: max(len(trained) - keep, 0)] if label not in needed]
            numbers = [int(label.rpartition("-")[2]) for label in labels]
            connection.execute(delete(model_versions).where(model_versions.c.number.in_(numbers)))
            connection.execute(delete(model_promotions).where(model_promotions.c.label.in_(labels)))
        for label in labels:
            self._files.delete(label)
        return labels


def _versions(connection: Connection) -> list[Version]:
    rows = connection.execute(select(model_versions).order_by(model_versions.c.number))
    return [Version(f"{model}-{number}", model, *details) for number, model, *details in rows]


def _find(connection: Connection, label: str) -> Version:
    for version in POPULARITY, *_versions(connection):
        if version.label == label:
            return version
    raise ReelrankError(f"No model version is labelled {label[:100]!r}. See `reelrank models list`.")
