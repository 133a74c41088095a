"""What a request does of an erasure or a merge: it records it, and asks for the job that does the rest."""

from collections.abc import Mapping

from reelrank.db.job_queue import JobQueue
from reelrank.domain.errors import InvalidValue
from reelrank.domain.times import now_ms
from reelrank.features.members import ERASE
from reelrank.runtime import Runtime
from reelrank.warehouse.master.master_data import MasterData


def ask_merge(runtime: Runtime, kind: str, user_id: str, into: str) -> int:
    """Records it, at a constant cost. Returns the number of its job. Raises `Conflict`."""
    if user_id == into:
        raise InvalidValue("into", "must be another user")
    return runtime.master.merges.add(user_id, into, runtime.log.extent().end_position, kind)


def ask_erasure(runtime: Runtime, user_id: str) -> int:
    """Returns the number of its job. From now on, their earlier events are dropped."""
    job = JobQueue(runtime.database).ask(ERASE, user_id, str(asked_ms := now_ms()))
    mark_erased(runtime.master, user_id, asked_ms)
    return job


def mark_erased(master: MasterData, user_id: str, asked_ms: int) -> dict[str, int]:
    """With those who were merged into them. Returns when each counts as erased."""
    user_ids = [user_id, *master.merges.earlier_ids(user_id, asked_ms)]
    return master.erased.update(lambda erased: erased.with_users(user_ids, asked_ms)).among(user_ids)


def added_up(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    return {name: first.get(name, 0) + second.get(name, 0) for name in {**first, **second}}
