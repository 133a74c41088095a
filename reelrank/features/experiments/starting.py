"""Starting an A/B test or a canary."""

import re
import secrets
from collections.abc import Sequence
from contextlib import closing

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import format_timestamp, now_ms
from reelrank.eventlog.base import Position
from reelrank.eventlog.connect import open_served_log
from reelrank.features.experiments.records import Experiments
from reelrank.features.experiments.state import Canary, Experiment
from reelrank.features.recommend.registry import POPULARITY, Registry
from reelrank.settings import Settings

MAX_ARMS = 8
MAX_CANARY_PERCENT = 50  # its control takes as many users again

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


def start_test(
    settings: Settings, name: str | None, labels: Sequence[str], percents: Sequence[float] | None, window_ms: int
) -> Experiment:
    """The first label is the control. One label alone is tested against the live model."""
    registry = Registry(settings)
    labels = [registry.find(label).label for label in labels]
    if len(labels) == 1:
        labels.insert(0, live_label(registry))
    if len(set(labels)) < len(labels) or not 2 <= len(labels) <= MAX_ARMS:
        raise ReelrankError(f"A test needs 2 to {MAX_ARMS} different models, and has {', '.join(labels[:10])}.")
    percents = percents or [100 / len(labels)] * len(labels)
    if len(percents) != len(labels) or not all(percent > 0 for percent in percents) or sum(percents) > 100 + 1e-9:
        raise ReelrankError(f"Give a percentage above 0 for each of {', '.join(labels)}, and at most 100 in all.")
    shares = {label: percent / 100 for label, percent in zip(labels, percents, strict=True)}
    return _start(settings, name, shares, window_ms, None)


def start_canary(
    settings: Settings,
    name: str | None,
    label: str,
    percents: Sequence[float],
    *,
    window_ms: int,
    step_ms: int,
    limit_ms: int,
) -> Experiment:
    """A last step of 100% may be given or left out: it is the promotion."""
    registry = Registry(settings)
    if (candidate := registry.find(label).label) == (control := live_label(registry)):
        raise ReelrankError(f"{candidate} is live already. Name another version; see `reelrank models list`.")
    steps = list(percents[:-1] if percents and percents[-1] == 100 else percents)
    if not steps or steps != sorted(set(steps)) or not all(0 < step <= MAX_CANARY_PERCENT for step in steps):
        raise ReelrankError(
            f"Steps must be rising percentages of at most {MAX_CANARY_PERCENT}, such as 5,25,50: the control takes as "
            "many users again. After the last step the candidate takes everyone."
        )
    if limit_ms <= max(window_ms, step_ms * len(steps)):
        raise ReelrankError("The deadline would come before the steps and the window are over. Give a later one.")
    canary = Canary(
        steps=[step / 100 for step in steps],
        step_ms=step_ms,
        step_requests=settings.canary_step_requests,
        deadline_ms=now_ms() + limit_ms,
        max_error_rate=settings.canary_max_error_rate,
        max_fallback_rate=settings.canary_max_fallback_rate,
        max_hit_rate_loss=settings.canary_max_hit_rate_loss,
    )
    return _start(settings, name, dict.fromkeys([control, candidate], canary.steps[0]), window_ms, canary)


def live_label(registry: Registry) -> str:
    return (registry.live() or POPULARITY).label


def _start(
    settings: Settings, name: str | None, shares: dict[str, float], window_ms: int, canary: Canary | None
) -> Experiment:
    started_ms = now_ms()
    if name is None:
        moment = re.sub("[-:]", "", format_timestamp(started_ms)[:19]).replace("T", "-")
        name = f"{'canary' if canary else 'test'}-{next(reversed(shares))}-{moment}"
    elif not _NAME.fullmatch(name):
        raise ReelrankError("A name is up to 100 letters, digits, dots, dashes and underscores, such as new-ranker.")
    if window_ms <= 0:
        raise ReelrankError("With no window, nobody could watch anything. Give one such as 1d.")
    with closing(open_served_log(settings)) as log:
        extent = log.extent()
    experiment = Experiment(
        name=name,
        salt=secrets.token_hex(16),
        shares=shares,
        window_ms=window_ms,
        min_users=settings.experiment_min_users,
        slow_ms=settings.canary_slow_ms,
        started_ms=started_ms,
        counted=Position(extent.log_id, extent.end),
        canary=canary,
        step_started_ms=started_ms,
    )
    experiment.decide(
        started_ms, "started", ", ".join(f"{model} {100 * share:.3g}%" for model, share in shares.items())
    )
    Experiments(settings).add(experiment)
    return experiment
