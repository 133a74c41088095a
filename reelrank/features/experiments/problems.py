"""What is wrong when nothing looks after an experiment."""

from reelrank.domain.times import now_ms
from reelrank.features.experiments.state import Experiment
from reelrank.monitoring.problems import Problem

_CANARY_PATIENCE_SECONDS = 60


def neglect(experiment: Experiment, *, is_supervised: bool) -> Problem | None:
    """`is_supervised` if `reelrank up` is running."""
    name = experiment.name
    if is_supervised or now_ms() < experiment.checked_until_ms:
        return None
    if experiment.needs_final_analysis:
        remedy = f"Run `reelrank experiment show {name}`."
        return Problem("analysis_needed", "warning", f"{name} was stopped, and has had no final analysis.", remedy)
    if experiment.status != "running":
        return None
    outcome = "it can be neither promoted nor rolled back" if experiment.canary else "it gets no result"
    message = f"Nothing is checking this {experiment.kind}, {name}, so its requests are not counted and {outcome}."
    remedy = "Run `reelrank up`, or `reelrank experiment check` every few minutes."
    patience = _CANARY_PATIENCE_SECONDS if experiment.canary else None
    return Problem("experiment_unchecked", "warning", message, remedy, patience)
