"""What `FEATURE` has the rest of reelrank call."""

from typing import Any

import msgspec
from sqlalchemy import delete

from reelrank.db.tables import sessions
from reelrank.feature import Erasure
from reelrank.features.members.tables import sign_in_links, upload_results
from reelrank.features.members.upload_results import delete_old_results, latest_result
from reelrank.runtime import Runtime


def export_user(runtime: Runtime, user_id: str) -> dict[str, Any]:
    result = latest_result(runtime.database, user_id)
    return {"upload_results": [msgspec.to_builtins(result)] if result else []}


def erase_user(runtime: Runtime, user_id: str) -> Erasure:
    for table in sign_in_links, sessions, upload_results:
        runtime.database.execute(delete(table).where(table.c.user_id == user_id))
    return Erasure({})


def tidy(runtime: Runtime) -> dict[str, int]:
    return {"upload_results": delete_old_results(runtime.database)}
