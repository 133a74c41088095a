"""What an experiment has shown, in a sentence."""

from typing import NamedTuple

from reelrank.features.experiments.measure.statistics import users_needed
from reelrank.features.experiments.plan.state import Analysis, Experiment


class Conclusion(NamedTuple):
    sentence: str
    winner: str | None = None
    users_needed: int | None = None


def conclude(experiment: Experiment) -> Conclusion:
    if experiment.status in ("promoted", "rolled back"):
        return Conclusion(f"{experiment.candidate} was {experiment.status}.")
    if experiment.needs_final_analysis:
        return Conclusion("Its final analysis is still to come.")
    analysis = experiment.analysis
    if analysis and analysis.sample_ratio_alarm:
        return Conclusion("Nothing can be concluded, because the arms' sizes are not as planned.")
    if analysis and (winner := find_winner(experiment)):
        return Conclusion(_victory(experiment, analysis, winner), winner)
    return _undecided(experiment)


def find_winner(experiment: Experiment) -> str | None:
    """The best of the arms that beat the control, or the control if it beat them all."""
    comparisons = experiment.analysis.comparisons if experiment.analysis else []
    if better := [one for one in comparisons if one.verdict == "better"]:
        return max(better, key=lambda one: one.difference or 0).model
    return experiment.control if comparisons and all(one.verdict == "worse" for one in comparisons) else None


def _victory(experiment: Experiment, analysis: Analysis, winner: str) -> str:
    beaten = [model for model in analysis.users if model != winner and experiment.control in (winner, model)]
    others = " and ".join(f"{analysis.users[model].rate:.0%} for {model}" for model in beaten)
    return f"{winner} is the winner: {analysis.users[winner].rate:.0%} of its users had a hit, against {others}."


def _undecided(experiment: Experiment) -> Conclusion:
    analysis = experiment.analysis
    verdicts = {one.model: one.verdict for one in analysis.comparisons} if analysis else {}
    lacking = [model for model in list(experiment.shares)[1:] if verdicts.get(model) in (None, "not enough data")]
    needs = "needs" if experiment.status == "running" else "would have needed"
    if lacking:
        needed = max(users_needed(experiment, model) or 0 for model in lacking) or None
        figure = f"about {needed:,}" if needed else "millions"
        waiting = sum(users.exposed - users.judged for users in analysis.users.values()) if analysis else 0
        of_them = f" {waiting:,} have had a list, and will count once their window is over." if waiting else ""
        state = "There is too little data" if analysis else "No user has been judged"
        return Conclusion(f"{state}: it {needs} {figure} more users.{of_them}", None, needed)
    level = (model for model, verdict in verdicts.items() if verdict == "no clear difference")
    needed = min(filter(None, (users_needed(experiment, model) for model in level)), default=None)
    outlook = f"If the gap seen so far is real, it {needs} about {needed or 0:,} more users to show it."
    return Conclusion(f"There is no clear winner. {outlook if needed else 'The arms are level.'}", None, needed)
