"""What an experiment has shown, in a sentence."""

from typing import NamedTuple

from reelrank.domain.wording import counted
from reelrank.features.experiments.measure.guards import failing_arms
from reelrank.features.experiments.measure.statistics import users_needed
from reelrank.features.experiments.plan.state import Analysis, Comparison, Experiment


class Conclusion(NamedTuple):
    sentence: str
    winner: str | None = None
    users_needed: int | None = None


def conclude(experiment: Experiment) -> Conclusion:
    if experiment.status in ("promoted", "rolled back"):
        return Conclusion(f"{experiment.candidate} was {experiment.status}.")
    failing = failing_arms(experiment)
    if experiment.control in failing or len(failing) == len(experiment.shares) - 1:
        return Conclusion(f"There is no winner, because {' and '.join(failing.values())}.")
    if experiment.needs_final_analysis:
        return Conclusion("Its final analysis is still to come.")
    if not (analysis := experiment.analysis):
        is_running = experiment.status == "running"
        return Conclusion("It is not analysed yet." if is_running else "It was stopped before it served a list.")
    if analysis.sample_ratio_alarm:
        return Conclusion("Nothing can be concluded, because the arms' sizes are not as planned.")
    if winner := _find_winner(experiment):
        return Conclusion(_victory(experiment, analysis, winner), winner)
    return _undecided(experiment, analysis)


def comparisons(experiment: Experiment) -> list[Comparison]:
    """The analysis's, but for those in which either side is failing: they say nothing about the models."""
    failing = failing_arms(experiment)
    return [
        Comparison(one.model, "failing") if one.model in failing or experiment.control in failing else one
        for one in (experiment.analysis.comparisons if experiment.analysis else [])
    ]


def _find_winner(experiment: Experiment) -> str | None:
    """The best of the arms that beat the control, or the control if it beat all that work."""
    compared = [one for one in comparisons(experiment) if one.verdict != "failing"]
    if better := [one for one in compared if one.verdict == "better"]:
        return max(better, key=lambda one: one.difference or 0).model
    return experiment.control if all(one.verdict == "worse" for one in compared) else None


def _victory(experiment: Experiment, analysis: Analysis, winner: str) -> str:
    worse = [one.model for one in comparisons(experiment) if one.verdict == "worse"]
    beaten = worse if winner == experiment.control else [experiment.control]
    others = " and ".join(f"{analysis.users[model].rate:.0%} for {model}" for model in beaten)
    return f"{winner} is the winner: {analysis.users[winner].rate:.0%} of its users had a hit, against {others}."


def _undecided(experiment: Experiment, analysis: Analysis) -> Conclusion:
    def users_needed_by(verdict: str) -> list[int | None]:
        models = (one.model for one in comparisons(experiment) if one.verdict == verdict)
        return [users_needed(experiment, analysis.users, model) for model in models]

    needs = "needs" if experiment.status == "running" else "would have needed"
    if lacking := users_needed_by("not enough data"):
        needed = max(filter(None, lacking), default=None)
        figure = f"about {counted(needed, 'more user')}" if needed else "millions more users"
        waiting = sum(users.exposed - users.judged for users in analysis.users.values())
        of_them = f" {waiting:,} have had a list, and will count once their window is over." if waiting else ""
        return Conclusion(f"There is too little data: it {needs} {figure}.{of_them}", None, needed)
    needed = min(filter(None, users_needed_by("no clear difference")), default=None)
    outlook = f"If the gap seen so far is real, it {needs} about {counted(needed or 0, 'more user')} to show it."
    return Conclusion(f"There is no clear winner. {outlook if needed else 'The arms are level.'}", None, needed)
