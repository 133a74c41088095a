"""Experiments in the SQL database."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from sqlalchemy import Text, cast, insert, select, update
from sqlalchemy.exc import IntegrityError

from reelrank.db.database import Database
from reelrank.domain.errors import ReelrankError, Unknown
from reelrank.domain.ids import is_id
from reelrank.features.experiments.plan.state import Experiment
from reelrank.features.experiments.tables import experiments

_STATES = select(cast(experiments.c.state, Text))
_RUNNING = _STATES.where(experiments.c.running)
_decode = msgspec.json.Decoder(Experiment).decode


class Experiments:
    def __init__(self, database: Database) -> None:
        self._database = database

    def recent(self, limit: int = 100) -> list[Experiment]:
        """Newest first."""
        newest = _STATES.order_by(experiments.c.started_ms.desc()).limit(limit)
        return [_decode(state) for (state,) in self._database.query(newest)]

    def running(self) -> Experiment | None:
        return next((_decode(state) for (state,) in self._database.query_often(_RUNNING, {})), None)

    def find(self, name: str) -> Experiment:
        if not (is_id(name) and (found := self._database.query(_STATES.where(experiments.c.name == name)))):
            raise Unknown(f"No experiment is named {name[:100]!r}. See `reelrank experiment list`.")
        return _decode(found[0][0])

    def add(self, experiment: Experiment) -> None:
        try:
            self._database.execute(insert(experiments).values(_row(experiment)))
        except IntegrityError:
            if running := self.running():
                raise ReelrankError(
                    f"{running.name} is running, and experiments never overlap. Run `reelrank experiment stop` first."
                ) from None
            raise ReelrankError(f"There has been an experiment named {experiment.name}. Choose another name.") from None

    @contextmanager
    def changing(self, name: str) -> Iterator[Experiment]:
        """Its newest state, which is saved in one write if the block ends well."""
        with self._database.lock("experiments"):
            experiment = self.find(name)
            before = _row(experiment)
            yield experiment
            if (row := _row(experiment)) != before:
                self._database.execute(update(experiments).where(experiments.c.name == name).values(row))


def _row(experiment: Experiment) -> dict[str, object]:
    return {
        "name": experiment.name,
        "started_ms": experiment.started_ms,
        "running": experiment.status == "running" or None,
        "state": msgspec.to_builtins(experiment, str_keys=True),
    }
