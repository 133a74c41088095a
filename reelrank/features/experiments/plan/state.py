"""An experiment, as it is stored: its plan, what has been seen of it, and what was decided."""

from typing import Literal

import msgspec

from reelrank.eventlog.base import Position

Status = Literal["running", "stopped", "promoted", "rolled back"]
Verdict = Literal["not enough data", "no clear difference", "better", "worse", "invalid", "failing"]


class Users(msgspec.Struct, frozen=True):
    """One arm's users. Each is judged once, when the window that their first list opened is over."""

    exposed: int = 0
    judged: int = 0
    with_hit: int = 0

    @property
    def rate(self) -> float | None:
        return self.with_hit / self.judged if self.judged else None


class Comparison(msgspec.Struct, frozen=True):
    """An arm's share of users with a hit, less the control's."""

    model: str
    verdict: Verdict
    difference: float | None = None
    low: float | None = None
    high: float | None = None


class Analysis(msgspec.Struct, frozen=True):
    time_ms: int
    users: dict[str, Users]  # by arm
    comparisons: list[Comparison]
    sample_ratio_p: float
    sample_ratio_alarm: bool
    inputs: str = ""  # a digest of what it was computed from
    next_judged_ms: int | None = None  # when the next open window closes


class Requests(msgspec.Struct):
    """One arm's requests."""

    count: int = 0
    errors: int = 0
    fallbacks: int = 0  # lists that popularity made, because the model failed or knew too little of the user
    slow: int = 0


class Canary(msgspec.Struct, frozen=True):
    """Fixed at the start, so that a change of settings does not change how it is judged."""

    steps: list[float]  # the candidate's shares of users
    step_ms: int
    step_requests: int
    deadline_ms: int
    max_error_rate: float
    max_fallback_rate: float
    max_hit_rate_loss: float


class Decision(msgspec.Struct, frozen=True):
    time_ms: int
    action: str
    reason: str
    requests: dict[str, Requests]
    analysis: Analysis | None


class Experiment(msgspec.Struct):
    name: str
    salt: str
    shares: dict[str, float]  # of all users, by model; the first is the control
    window_ms: int
    min_users: int
    slow_ms: float
    started_ms: int
    counted: Position  # how far the impression log has been counted into `requests`
    canary: Canary | None = None
    status: Status = "running"
    ended_ms: int | None = None
    step: int = 0
    step_started_ms: int = 0
    requests_before_step: int = 0  # the candidate's
    requests: dict[str, Requests] = {}
    recent_requests: dict[str, Requests] = {}  # so that a long good record hides no new fault
    analysis: Analysis | None = None
    decisions: list[Decision] = []
    checked_until_ms: int = 0  # when whatever checks it regularly is overdue
    analysis_due_ms: int | None = None  # when that will next analyse it, if it has said
    is_settled: bool = False  # it was stopped with a winner, so the analysis that found it is its last

    @property
    def kind(self) -> str:
        return "canary" if self.canary else "A/B test"

    @property
    def control(self) -> str:
        return next(iter(self.shares))

    @property
    def candidate(self) -> str:
        return next(reversed(self.shares))

    @property
    def needs_final_analysis(self) -> bool:
        is_analysed = self.analysis is not None and self.analysis.time_ms >= (self.ended_ms or 0)
        return self.status == "stopped" and bool(self.requests) and not (is_analysed or self.is_settled)

    def decide(self, time_ms: int, action: str, reason: str) -> None:
        """Records it with the evidence as it stands."""
        requests = {arm: msgspec.structs.replace(seen) for arm, seen in self.requests.items()}
        self.decisions.append(Decision(time_ms, action, reason, requests, self.analysis))

    def end(self, time_ms: int, status: Status, reason: str) -> None:
        self.status, self.ended_ms = status, time_ms
        self.decide(time_ms, status, reason)
