"""From bursts, and what is known of the accounts in them, to anomalies."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reelrank.domain.scale import Scale
from reelrank.domain.times import describe_moment, format_timestamp
from reelrank.domain.wording import counted
from reelrank.features.abuse.anomalies import Anomaly, Namer
from reelrank.features.abuse.bursts import LONGEST_MS, Burst

BOMBING, BOOSTING = "review_bombing", "boosting"

_MOSTLY = 0.75
_MILD = 0.16  # of the scale: a burst whose mean is further from the end may be mere padding


class Account(NamedTuple):
    user_id: str
    voted_ms: int  # in the burst
    first_ms: int  # of its votes, on any movie
    last_ms: int


class ObservedBurst(NamedTuple):
    movie_id: str
    burst: Burst
    accounts: Sequence[Account]  # that cast its votes


def attack_anomalies(observed_bursts: Iterable[ObservedBurst], scale: Scale, name: Namer) -> list[Anomaly]:
    """Mild ratings that an attack's accounts gave to other movies are its padding, and no more."""
    found, attackers = [], set[str]()
    most_extreme_first = sorted(observed_bursts, key=lambda seen: _from_end(seen.burst.mean_steps, seen.burst, scale))
    for movie_id, burst, accounts in most_extreme_first:
        known = sum(account.user_id in attackers for account in accounts)
        is_padding = _is_mild(burst, scale) and 2 * known >= len(accounts)
        if accounts and not is_padding and not _may_be_first_fans(burst, accounts, scale):
            found.append(_anomaly(movie_id, name(movie_id), burst, _suspects(burst, accounts), scale))
            attackers.update(found[-1].votes)
    return found


def _from_end(steps: float, burst: Burst, scale: Scale) -> float:
    """As a share of the scale, from the end that the burst pushes towards."""
    return abs(burst.is_up - steps / (scale.levels - 1))


def _is_mild(burst: Burst, scale: Scale) -> bool:
    return _from_end(burst.mean_steps, burst, scale) > min(_MILD, _from_end(burst.usual_steps, burst, scale) / 2)


def _may_be_first_fans(burst: Burst, accounts: Sequence[Account], scale: Scale) -> bool:
    """Regulars who see a movie first like it more. Only its later votes can tell that from a boost."""
    is_varied_praise = burst.is_up and _from_end(burst.lowest, burst, scale) > _MILD
    new = sum(_is_new(account, burst) for account in accounts)
    return burst.is_amid_news and is_varied_praise and new < _MOSTLY * len(accounts)


def _is_new(account: Account, burst: Burst) -> bool:
    return account.first_ms >= burst.start_ms - LONGEST_MS


def _suspects(burst: Burst, accounts: Sequence[Account]) -> Sequence[Account]:
    """Among new accounts, a few old ones are the honest votes that any window holds."""
    new = [account for account in accounts if _is_new(account, burst)]
    by_chance = burst.expected + 3 * math.sqrt(burst.expected) + 1
    return new if len(new) >= _MOSTLY * len(accounts) and len(accounts) - len(new) <= by_chance else accounts


def _anomaly(movie_id: str, name: str, burst: Burst, accounts: Sequence[Account], scale: Scale) -> Anomaly:
    start, end = burst.start_ms, burst.end_ms
    new = sum(_is_new(account, burst) for account in accounts)
    if new == len(accounts):  # they were made for this, so the window takes in their padding
        start = min(start, *(account.first_ms for account in accounts))
        end = max([end, *(account.last_ms for account in accounts if account.last_ms <= end + LONGEST_MS)])
    mean, usual = (round(scale.minimum + scale.step * steps, 2) for steps in (burst.mean_steps, burst.usual_steps))
    first, last = describe_moment(burst.start_ms), describe_moment(burst.end_ms)
    message = (
        f"{'Boosting' if burst.is_up else 'Review bombing'} of {name}: {counted(len(accounts), 'account')}, "
        f"{new:,} of them new, rated it {mean:g} on average from {first} to {last}. Its usual rating is {usual:g}, and "
        f"{burst.expected:,.1f} such votes would be normal."
    )
    evidence = {
        "first_vote": format_timestamp(burst.start_ms),
        "last_vote": format_timestamp(burst.end_ms),
        "votes": burst.votes,
        "expected_votes": round(burst.expected, 2),
        "mean_rating": mean,
        "usual_rating": usual,
        "new_accounts": new,
        "log_likelihood_ratio": round(burst.evidence, 1),
    }
    votes = {account.user_id: account.voted_ms for account in accounts}
    return Anomaly(BOOSTING if burst.is_up else BOMBING, movie_id, start, end, votes, message, evidence)
