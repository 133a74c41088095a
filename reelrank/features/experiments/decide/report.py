"""An experiment as the command line and the dashboard show it."""

from typing import Any

import msgspec

from reelrank.domain.times import describe_duration, format_timestamp, now_ms
from reelrank.features.experiments.decide.canary import waiting_for
from reelrank.features.experiments.decide.conclusion import comparisons, conclude
from reelrank.features.experiments.measure.statistics import describe_comparison
from reelrank.features.experiments.plan.state import Experiment, Requests
from reelrank.monitoring.problems import Problem

_NOTABLE_FALLBACKS = 0.1
_CANARY_PATIENCE_SECONDS = 60


def report(experiment: Experiment, *, is_supervised: bool = False) -> dict[str, Any]:
    """Plain JSON. The salt stays out of it. `is_supervised` if `reelrank up` is running."""
    conclusion, problem = conclude(experiment), neglect(experiment, is_supervised=is_supervised)
    analysis, canary = experiment.analysis, experiment.canary
    is_running = experiment.status == "running"
    due_ms = experiment.analysis_due_ms if is_running and now_ms() < experiment.checked_until_ms else None
    return {
        "name": experiment.name,
        "kind": experiment.kind,
        "status": experiment.status,
        "started": format_timestamp(experiment.started_ms),
        "ended": experiment.ended_ms and format_timestamp(experiment.ended_ms),
        "window": describe_duration(experiment.window_ms),
        "analysed": analysis and format_timestamp(analysis.time_ms),
        "next_analysis": due_ms and format_timestamp(due_ms),
        "sample_ratio_p": analysis and analysis.sample_ratio_p,
        "sample_ratio_alarm": bool(analysis and analysis.sample_ratio_alarm),
        "conclusion": conclusion.sentence,
        "winner": conclusion.winner,
        "users_needed": conclusion.users_needed,
        "problem": problem and problem.as_json(),
        "arms": [_arm(experiment, model) for model in experiment.shares],
        "canary": canary
        and {
            "steps": canary.steps,
            "step": experiment.step,
            "deadline": format_timestamp(canary.deadline_ms),
            "waiting_for": waiting_for(experiment, canary, now_ms()) if is_running else None,
        },
        "decisions": [
            {"time": format_timestamp(decision.time_ms)} | msgspec.to_builtins(decision)
            for decision in experiment.decisions
        ],
    }


def _arm(experiment: Experiment, model: str) -> dict[str, Any]:
    users = experiment.analysis.users[model] if experiment.analysis else None
    comparison = next((one for one in comparisons(experiment) if one.model == model), None)
    result = describe_comparison(comparison) if comparison else "not analysed"
    requests = experiment.requests.get(model, Requests())
    return {
        "model": model,
        "share": experiment.shares[model] if experiment.status == "running" else None,
        "requests": msgspec.to_builtins(requests),
        "note": _fallback_note(model, requests),
        "users": msgspec.to_builtins(users),
        "hit_rate": users.rate if users else None,
        "comparison": msgspec.to_builtins(comparison),
        "result": "control" if model == experiment.control else result,
    }


def _fallback_note(model: str, requests: Requests) -> str | None:
    if requests.fallbacks <= _NOTABLE_FALLBACKS * requests.count:
        return None
    is_all = requests.fallbacks == requests.count
    part = f"All {requests.count:,}" if is_all else f"{requests.fallbacks:,} of the {requests.count:,}"
    why = "failed" if 2 * requests.errors > requests.fallbacks else "knew nothing that those users like"
    return f"{part} lists of the arm {model} were made by popularity, because {model} {why}."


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
