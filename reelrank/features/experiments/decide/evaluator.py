"""Bringing an experiment up to date and acting on what it shows. None of this needs Spark."""

import logging

import msgspec

from reelrank.domain.errors import Conflict, ReelrankError
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog
from reelrank.features.experiments.decide.canary import advance
from reelrank.features.experiments.decide.conclusion import conclude
from reelrank.features.experiments.measure.guards import count_requests
from reelrank.features.experiments.plan.records import Experiments
from reelrank.features.experiments.plan.state import Analysis, Experiment
from reelrank.features.recommend.versions.registry import Registry
from reelrank.monitoring.alerts import Alerts
from reelrank.system.supervisor import Supervisor

logger = logging.getLogger(__name__)

WINNER_FOUND = "a winner was found"
GUARD_MS = 5000
ANALYSES_PER_WINDOW = 4
SHORTEST_PAUSE_MS = 60_000  # between analyses
_RETRY_MS = 5 * SHORTEST_PAUSE_MS
_LOOKED_AFTER = 2  # the next may start before the last has had its final analysis


class Evaluator:
    def __init__(self, experiments: Experiments, registry: Registry, impressions: EventLog, alerts: Alerts) -> None:
        self.experiments = experiments
        self._registry = registry
        self._impressions = impressions
        self._alerts = alerts

    def check(
        self,
        name: str,
        analysis: Analysis | None = None,
        *,
        again_within_ms: int = 0,
        analysis_due_ms: int | None = None,
    ) -> Experiment:
        """Counts new requests, takes in a newer analysis, and moves a canary on or ends it.

        Whatever checks regularly gives `again_within_ms`, and `analysis_due_ms` if it knows. Until the first is over,
        the experiment counts as looked after.
        """
        with self.experiments.changing(name) as experiment:
            if again_within_ms:
                experiment.checked_until_ms = now_ms() + again_within_ms
                experiment.analysis_due_ms = analysis_due_ms
            known = len(experiment.decisions)
            if analysis and not experiment.is_settled and analysis.time_ms >= (experiment.analysis or analysis).time_ms:
                experiment.analysis = analysis
            if experiment.status == "running":
                count_requests(experiment, self._impressions)
                self._judge(experiment)
        for decision in experiment.decisions[known:]:
            logger.info("Canary %s %s: %s", name, decision.action, decision.reason)
        self._raise_alerts(experiment)
        return experiment

    def stop(self, name: str, reason: str = "by an operator") -> Experiment:
        """Everyone gets the live model again. It works while the log is down, too."""
        with self.experiments.changing(name) as experiment:
            if experiment.status != "running":
                raise Conflict(f"{name} is not running: it was {experiment.status}.")
            try:
                count_requests(experiment, self._impressions)
            except ReelrankError as error:
                logger.warning("Its last requests are not counted. %s", error)
            experiment.is_settled = conclude(experiment).winner is not None
            experiment.end(now_ms(), "stopped", reason)
            experiment.checked_until_ms = 0
        return experiment

    def promote_winner(self, name: str, winner: str) -> None:
        """If the latest requests and analysis still make it the winner. A running test is stopped first."""
        experiment = self.check(name)
        if (conclusion := conclude(experiment)).winner != winner:
            raise Conflict(f"Nothing was promoted. {conclusion.sentence}")
        if experiment.status == "running":
            self.stop(name, WINNER_FOUND)
        self._registry.promote(winner, f"it won {name}")

    def _judge(self, experiment: Experiment) -> None:
        if experiment.canary:
            advance(experiment, experiment.canary, self._registry.live_label(), now_ms())
            # Before the experiment is saved: after a crash in between, the next check finds the candidate live.
            if experiment.status == "promoted":
                reason = f"canary {experiment.name}: {experiment.decisions[-1].reason}"
                self._registry.promote(experiment.candidate, reason)

    def _raise_alerts(self, experiment: Experiment) -> None:
        name = experiment.name
        if (analysis := experiment.analysis) and analysis.sample_ratio_alarm:
            sizes = {model: users.exposed for model, users in analysis.users.items()}
            self._alerts.raise_once(
                f"experiment {name}:sample ratio",
                "sample_ratio",
                f"The arms of {name} have {' and '.join(f'{size:,}' for size in sizes.values())} users, which is not "
                f"the planned split (p = {analysis.sample_ratio_p:.1g}). Its results cannot be trusted.",
                experiment=name,
                users=sizes,
                p=analysis.sample_ratio_p,
            )
        if experiment.status == "rolled back":
            decision = experiment.decisions[-1]
            self._alerts.raise_once(
                f"experiment {name}:rolled back",
                "canary_rolled_back",
                f"The canary of {experiment.candidate} was rolled back: {decision.reason}.",
                experiment=name,
                evidence=msgspec.to_builtins(decision),
            )


class ExperimentMonitor:
    """The quick guards are checked in this process. The analysis needs Spark, so it is a child's work."""

    def __init__(self, evaluator: Evaluator, children: Supervisor) -> None:
        self._evaluator = evaluator
        self._children = children
        self._due_ms = 0
        self._analysed_ms = 0  # when a child last ended, well or not
        self._retry_ms = 0  # of a final analysis
        self._is_analysing = False

    def tick(self) -> None:
        now = now_ms()
        if self._is_analysing and self._children.reap("experiment") is not None:
            self._is_analysing, self._analysed_ms = False, now
        if now < self._due_ms:
            return
        self._due_ms = now + GUARD_MS
        for experiment in reversed(self._evaluator.experiments.recent(_LOOKED_AFTER)):
            if experiment.status == "running" or experiment.needs_final_analysis:
                due_ms = self._analysis_due_ms(experiment)
                checked = self._evaluator.check(experiment.name, again_within_ms=6 * GUARD_MS, analysis_due_ms=due_ms)
                self._look_after(checked, now)

    def _analysis_due_ms(self, experiment: Experiment) -> int:
        last_ms = max(self._analysed_ms, experiment.analysis.time_ms if experiment.analysis else experiment.started_ms)
        return last_ms + max(SHORTEST_PAUSE_MS, experiment.window_ms // ANALYSES_PER_WINDOW)

    def _look_after(self, experiment: Experiment, now: int) -> None:
        if self._is_analysing:
            return
        is_due = experiment.status == "running" and now >= self._analysis_due_ms(experiment)
        if is_due or (experiment.needs_final_analysis and now >= self._retry_ms):
            self._children.start("experiment", "show", experiment.name)
            self._is_analysing = True
            self._retry_ms = self._retry_ms if is_due else now + _RETRY_MS
