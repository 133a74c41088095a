"""Starting an A/B test or a canary."""

import re
import secrets
from collections.abc import Sequence

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import format_timestamp, now_ms
from reelrank.eventlog.base import EventLog
from reelrank.features.experiments.plan.records import Experiments
from reelrank.features.experiments.plan.state import Canary, Experiment
from reelrank.features.experiments.settings import ExperimentSettings
from reelrank.features.recommend.versions.registry import Registry

MAX_ARMS = 8
MAX_CANARY_PERCENT = 50  # its control takes as many users again

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


class Launcher:
    def __init__(
        self, experiments: Experiments, registry: Registry, impressions: EventLog, settings: ExperimentSettings
    ) -> None:
        self._experiments = experiments
        self._registry = registry
        self._impressions = impressions
        self._settings = settings

    def start_test(
        self, name: str | None, labels: Sequence[str], percents: Sequence[float] | None, window_ms: int
    ) -> Experiment:
        """The first label is the control. One label alone is tested against the live model."""
        labels = [self._registry.find(label).label for label in labels]
        if len(labels) == 1:
            labels.insert(0, self._registry.live_label())
        if len(set(labels)) < len(labels) or not 2 <= len(labels) <= MAX_ARMS:
            raise ReelrankError(f"A test needs 2 to {MAX_ARMS} different models, and has {', '.join(labels[:10])}.")
        percents = percents or [100 / len(labels)] * len(labels)
        if len(percents) != len(labels) or not all(percent > 0 for percent in percents) or sum(percents) > 100 + 1e-9:
            raise ReelrankError(f"Give a percentage above 0 for each of {', '.join(labels)}, and at most 100 in all.")
        shares = {label: percent / 100 for label, percent in zip(labels, percents, strict=True)}
        return self._start(name, shares, window_ms, None)

    def start_canary(
        self, name: str | None, label: str, percents: Sequence[float], *, window_ms: int, step_ms: int, limit_ms: int
    ) -> Experiment:
        """A last step of 100% may be given or left out: it is the promotion."""
        if (candidate := self._registry.find(label).label) == (control := self._registry.live_label()):
            raise ReelrankError(f"{candidate} is live already. Name another version; see `reelrank models list`.")
        steps = list(percents[:-1] if percents and percents[-1] == 100 else percents)
        if not steps or steps != sorted(set(steps)) or not all(0 < step <= MAX_CANARY_PERCENT for step in steps):
            raise ReelrankError(
                f"Steps must be rising percentages of at most {MAX_CANARY_PERCENT}, such as 5,25,50: the control "
                "takes as many users again. After the last step the candidate takes everyone."
            )
        if limit_ms <= max(window_ms, step_ms * len(steps)):
            raise ReelrankError("The deadline would come before the steps and the window are over. Give a later one.")
        canary = Canary(
            steps=[step / 100 for step in steps],
            step_ms=step_ms,
            step_requests=self._settings.canary_step_requests,
            deadline_ms=now_ms() + limit_ms,
            max_error_rate=self._settings.canary_max_error_rate,
            max_fallback_rate=self._settings.canary_max_fallback_rate,
            max_hit_rate_loss=self._settings.canary_max_hit_rate_loss,
        )
        return self._start(name, dict.fromkeys([control, candidate], canary.steps[0]), window_ms, canary)

    def _start(self, name: str | None, shares: dict[str, float], window_ms: int, canary: Canary | None) -> Experiment:
        started_ms = now_ms()
        if name is None:
            moment = re.sub("[-:]", "", format_timestamp(started_ms)[:19]).replace("T", "-")
            name = f"{'canary' if canary else 'test'}-{next(reversed(shares))}-{moment}"
        elif not _NAME.fullmatch(name):
            raise ReelrankError(
                "A name is up to 100 letters, digits, dots, dashes and underscores, such as new-ranker."
            )
        if window_ms <= 0:
            raise ReelrankError("With no window, nobody could watch anything. Give one such as 1d.")
        extent = self._impressions.extent()
        experiment = Experiment(
            name=name,
            salt=secrets.token_hex(16),
            shares=shares,
            window_ms=window_ms,
            min_users=self._settings.experiment_min_users,
            slow_ms=self._settings.canary_slow_ms,
            started_ms=started_ms,
            counted=extent.end_position,
            canary=canary,
            step_started_ms=started_ms,
        )
        plan = ", ".join(f"{model} {100 * share:.3g}%" for model, share in shares.items())
        experiment.decide(started_ms, "started", plan)
        self._experiments.add(experiment)
        return experiment
