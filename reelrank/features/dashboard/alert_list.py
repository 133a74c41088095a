"""The dashboard's alerts as plain JSON: a page of them, or one with a page of its accounts."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from reelrank.db.database import Database
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.domain.votes import is_present, version_steps, version_time_ms
from reelrank.monitoring.alert_votes import AlertVote, AlertVotes
from reelrank.monitoring.alerts import ListedAlert, alert_details, count_alerts, list_alerts
from reelrank.monitoring.channels import Alert
from reelrank.monitoring.exclusions import exclusions_by_alert
from reelrank.serving.queries import LiveView, Queries
from reelrank.serving.store.base import NoSuchTable
from reelrank.webapp.pages.forms import one_page

Shown = TypeVar("Shown")

_ALERTS_A_PAGE = 50
_ACCOUNTS_A_PAGE = 100


def alerts_page(database: Database, queries: Queries | None, page: int) -> dict[str, Any]:
    pages = max(1, math.ceil(count_alerts(database).raised / _ALERTS_A_PAGE))
    page = min(page, pages)
    listed = list_alerts(database, _ALERTS_A_PAGE, offset=(page - 1) * _ALERTS_A_PAGE, open_first=True)
    alerts = _with_votes(database, queries, lambda votes, _: [_alert(entry, votes) for entry in listed])
    return {"alerts": alerts, "alerts_page": page, "alerts_pages": pages}


def alert_with_accounts(database: Database, queries: Queries, key: str, page: int) -> dict[str, Any]:
    time_ms = now_ms()
    with database.reading() as connection:
        alert_details(connection, key)
    [listed] = list_alerts(database, keys=[key])
    alert, spared = listed.alert, set(listed.alert.details.get("spared", ()))
    named = one_page(alert.details.get("user_ids", []), page, _ACCOUNTS_A_PAGE)

    def read(votes: AlertVotes, view: LiveView | None) -> dict[str, Any]:
        found = {vote.user_id: _account(alert, vote, view) for vote in votes.of(alert, named.entries) if view}
        rows = [{"user_id": one, "is_spared": one in spared, **found.get(one, {})} for one in named.entries]
        return {"time_ms": time_ms, "alert": _alert(listed, votes), "accounts": named._replace(entries=rows)}

    return _with_votes(database, queries, read)


def _with_votes(
    database: Database, queries: Queries | None, read: Callable[[AlertVotes, LiveView | None], Shown]
) -> Shown:
    """While the store is away, alerts are shown without what has become of their votes."""
    stored = exclusions_by_alert(database)
    with suppress(ReelrankError, NoSuchTable):
        if queries:
            return read(AlertVotes(stored, (view := queries.live()).tables), view)
    return read(AlertVotes(stored, None), None)


def _alert(listed: ListedAlert, votes: AlertVotes) -> dict[str, Any]:
    """Without its accounts, which can be thousands."""
    alert = listed.alert
    return (alert.as_json() | votes.summary(alert)) | {
        "raised_ms": alert.raised_ms,
        "grown_ms": listed.grown_ms,
        "movie_id": alert.details.get("movie_id"),
        "open": listed.is_open,
        "accounts": listed.accounts,
        "spared_accounts": len(alert.details.get("spared", ())),
        "excluded": listed.is_excluded,
        "excluded_accounts": listed.excluded_accounts,
    }


def _account(alert: Alert, vote: AlertVote, view: LiveView) -> dict[str, Any]:
    """Its vote, and its ratings of other movies, which tell an honest visitor from an account made for this."""
    start, end, versions = alert.details["start_ms"], alert.details["end_ms"], view.versions(vote.user_id, "votes")
    versions.pop(view.tables.aliases.get(movie_id := alert.details["movie_id"], movie_id), None)
    times = [version_time_ms(version) for version in versions.values() if is_present(version)]
    shown = vote._asdict() | {"others": len(times), "others_within": sum(start <= time <= end for time in times)}
    if vote.version is not None:
        steps = version_steps(vote.version)
        rating = None if steps is None else view.generation.scale.ratings[steps]
        shown |= {"time_ms": version_time_ms(vote.version), "rating": rating}
    return shown
