"""Takes one user out of the live generation at once, without waiting for a batch."""

import msgspec

from reelrank.domain.erasure import possible_owners
from reelrank.serving import history
from reelrank.serving.generation import TableName
from reelrank.serving.keys import key_prefix
from reelrank.serving.redo import Quarantined, plan_withdrawals
from reelrank.serving.writer import GenerationWriter

_VOTES_A_RECORD = 2000


def forget_user(live: GenerationWriter, user_id: str) -> None:
    """Their votes are withdrawn before their history goes, so it can be run again after a crash at any write."""
    users, quarantine = live.tables[TableName.HISTORY], live.tables[TableName.QUARANTINE]
    marks = list(history.read_marks(users, user_id, "votes").items())
    for start in range(0, len(marks), _VOTES_A_RECORD):
        some = dict(marks[start : start + _VOTES_A_RECORD])
        live.commit(plan_withdrawals(live.tables, live.progress, user_id, some))
    keys = [key for key, _ in users.scan(key_prefix(user_id))]
    # Packs first: alone, they would show the votes as not withdrawn.
    users.delete([key for key in keys if history.is_pack(key)])
    users.delete([key for key in keys if not history.is_pack(key)])
    rejects = ((key, msgspec.json.decode(value, type=Quarantined)) for key, value in quarantine.scan())
    quarantine.delete([key for key, reject in rejects if user_id in possible_owners(reject.raw)])
