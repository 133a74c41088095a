"""`reelrank experiment` and `reelrank hit-rate`."""

import csv
import logging
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

import click
import pyarrow as pa

from reelrank.console import current_runtime, job_runtime, json_option, print_result
from reelrank.data_prep.parse.cells import formulas_escaped
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms, parse_duration
from reelrank.domain.wording import counted
from reelrank.features.experiments import HIT_RATES_FOLDER
from reelrank.features.experiments.decide.report import report
from reelrank.features.experiments.measure.hit_rates import COLUMNS, HitRate
from reelrank.features.experiments.parts import open_evaluator, open_experiments, open_launcher
from reelrank.features.experiments.plan.state import Experiment
from reelrank.features.experiments.settings import MAX_DELTA_DAYS, ExperimentSettings
from reelrank.features.recommend.parts import open_registry
from reelrank.monitoring.heartbeat import Heartbeat
from reelrank.runtime import Runtime
from reelrank.warehouse.master.shared_folder import SharedFolder

logger = logging.getLogger(__name__)

_CHECKED_FOR_MS = 900_000  # a cron that runs `check` this often keeps an experiment from counting as unchecked

_name_option = click.option("--name", help="Its name.  [default: from the model and the time]")
_window_option = click.option(
    "--window", default="1d", show_default=True, help="How long after their first list a user's watches count."
)


@click.group()
def experiment() -> None:
    """Run A/B tests and canaries between registered models."""


@experiment.command()
@click.argument("models", nargs=-1, required=True)
@click.option("--split", help="Percentages of users, such as 90,10. Any others are left out.  [default: even]")
@_name_option
@_window_option
@json_option
def start(models: tuple[str, ...], split: str | None, name: str | None, window: str, as_json: bool) -> None:
    """Start an A/B test between MODELS, of which the first is the control.

    They are labels from `reelrank models list`. One alone is tested against the live model.
    """
    percents = None if split is None else _percents(split)
    runtime = current_runtime()
    _show(runtime, open_launcher(runtime).start_test(name, models, percents, parse_duration(window)), as_json)


@experiment.command()
@click.argument("model")
@click.option("--steps", default="5,25,50", show_default=True, help="Its percentage of users at each step.")
@click.option("--step-time", default="1h", show_default=True, help="The least that each step lasts.")
@click.option("--deadline", default="14d", show_default=True, help="Roll it back if it is undecided after this long.")
@_name_option
@_window_option
@json_option
def canary(model: str, steps: str, step_time: str, deadline: str, name: str | None, window: str, as_json: bool) -> None:
    """Give MODEL a growing share of users, then promote it or roll it back.

    `reelrank up` does the deciding. Without it, run `reelrank experiment check` regularly.
    """
    window_ms, step_ms, limit_ms = map(parse_duration, (window, step_time, deadline))
    started = open_launcher(runtime := current_runtime()).start_canary(
        name, model, _percents(steps), window_ms=window_ms, step_ms=step_ms, limit_ms=limit_ms
    )
    _show(runtime, started, as_json)


@experiment.command()
@click.argument("name", required=False)
@click.option("--stored", is_flag=True, help="Show the last analysis, and start no Spark.")
@json_option
def show(name: str | None, stored: bool, as_json: bool) -> None:
    """Bring an experiment up to date and show it; by default the newest."""
    runtime = current_runtime(read_only=True) if stored else job_runtime()
    experiments = open_experiments(runtime)
    if not (found := experiments.find(name) if name else next(iter(experiments.recent(1)), None)):
        raise ReelrankError("There has been no experiment. See `reelrank experiment start --help`.")
    _show(runtime, found if stored else _updated(runtime, found), as_json)


@experiment.command()
@json_option
def check(as_json: bool) -> None:
    """Analyse whatever is running, and move a canary on, promote it or roll it back."""
    if running := open_experiments(runtime := job_runtime()).running():
        open_evaluator(runtime).check(running.name, again_within_ms=_CHECKED_FOR_MS)
        _show(runtime, _updated(runtime, running), as_json)
    else:
        print_result(as_json, {"name": None, "status": "none running"}, "No experiment is running.")


@experiment.command()
@click.argument("name", required=False)
@click.option("--no-analysis", is_flag=True, help="Leave the final analysis to `reelrank up`, or to a later `show`.")
@json_option
def stop(name: str | None, no_analysis: bool, as_json: bool) -> None:
    """End the running experiment at once. Everyone gets the live model again.

    Unless it has a winner already, it is then analysed for the last time.
    """
    evaluator = open_evaluator(runtime := current_runtime(patient=False))
    if not (found := evaluator.experiments.find(name) if name else evaluator.experiments.running()):
        raise ReelrankError("No experiment is running. See `reelrank experiment list`.")
    stopped = evaluator.stop(found.name)
    if stopped.needs_final_analysis and not no_analysis:
        logger.info("%s has stopped. Its final analysis follows.", stopped.name)
        try:
            stopped = _updated(runtime, stopped)
        except ReelrankError as error:
            logger.warning("The analysis failed. %s", error)
    _show(runtime, stopped, as_json)


@experiment.command("list")
@json_option
def list_experiments(as_json: bool) -> None:
    """Show the last hundred experiments, newest first."""
    runtime = current_runtime(read_only=True)
    is_supervised = Heartbeat(runtime.database).is_alive()
    reports = [report(found, is_supervised=is_supervised) for found in open_experiments(runtime).recent()]
    print_result(
        as_json, {"experiments": reports}, "\n".join(map(_heading, reports)) or "There has been no experiment."
    )


def _percents(text: str) -> list[float]:
    try:
        return [float(part.strip().removesuffix("%")) for part in text.replace("/", ",").split(",")]
    except ValueError:
        raise ReelrankError(f"{text[:40]!r} is not a list of percentages. Write it as 10,50.") from None


def _updated(runtime: Runtime, found: Experiment) -> Experiment:
    from reelrank.features.experiments.jobs import update_experiment  # the other commands need not wait for PySpark

    return update_experiment(runtime, found.name)


def _show(runtime: Runtime, found: Experiment, as_json: bool) -> None:
    shown = report(found, is_supervised=Heartbeat(runtime.database).is_alive())
    advice = []
    if shown["winner"] not in (None, open_registry(runtime).live_label()) and not found.canary:
        advice.append(f"`reelrank models promote {shown['winner']}` makes it live.")
    print_result(as_json, shown, *_lines(shown), *advice)


def _heading(shown: dict[str, Any]) -> str:
    models = " against ".join(arm["model"] for arm in reversed(shown["arms"]))
    return f"{shown['name']}: {shown['kind']} of {models}, {shown['status']}"


def _lines(shown: dict[str, Any]) -> Iterator[str]:
    yield _heading(shown)
    headings = "share", "requests", "errors", "fallbacks", "slow", "users", "judged", "hit rate"
    yield f"\n{'model':<16}{''.join(f'{heading:>10}' for heading in headings)}  result"
    for arm in shown["arms"]:
        share = "-" if arm["share"] is None else f"{100 * arm['share']:.3g}%"
        users = (f"{arm['users'][name]:,}" if arm["users"] else "-" for name in ("exposed", "judged"))
        rate = "-" if arm["hit_rate"] is None else f"{arm['hit_rate']:.1%}"
        cells = share, *(f"{count:,}" for count in arm["requests"].values()), *users, rate
        yield f"{arm['model']:<16}{''.join(f'{cell:>10}' for cell in cells)}  {arm['result']}"
    yield f"\nA user is judged {shown['window']} after their first list. Analysed: {shown['analysed'] or 'not yet'}."
    if shown["next_analysis"]:
        yield f"The next analysis is due at {shown['next_analysis']}."
    if shown["sample_ratio_alarm"]:
        yield f"SAMPLE RATIO ALARM (p = {shown['sample_ratio_p']:.1g}): find out where lists are being lost."
    for decision in shown["decisions"]:
        yield f"{decision['time']} {decision['action']}: {decision['reason']}"
    yield from (arm["note"] for arm in shown["arms"] if arm["note"])
    if problem := shown["problem"]:
        yield f"{problem['message']} {problem['remedy']}"
    elif waiting := shown["canary"] and shown["canary"]["waiting_for"]:
        yield f"Waiting for {waiting}."
    yield shown["conclusion"]


@click.command("hit-rate")
@click.argument("day", metavar="[DATE]", type=click.DateTime(["%Y-%m-%d"]), required=False)
@click.argument("delta", type=click.IntRange(0, MAX_DELTA_DAYS), required=False)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the CSV.  [default: this one; without DATE, hit-rates/ in the home]",
)
@json_option
def hit_rate(day: datetime | None, delta: int | None, out: Path | None, as_json: bool) -> None:
    """Report how much of what was recommended on DATE (UTC) was watched, per model.

    A watch counts from the moment of serving to the end of the DELTA days after DATE. The result is written to
    DATE_with_delta_DELTA.csv. Without DATE, every recent day is brought up to date.
    """
    from reelrank.features.experiments.jobs import update_hit_rates, window_end_ms

    runtime, started_ms = job_runtime(), now_ms()
    delta = runtime.settings.section(ExperimentSettings).hit_rate_delta if delta is None else delta
    files = SharedFolder(out or Path()) if out or day else runtime.master.shared_folder(HIT_RATES_FOLDER)
    days = update_hit_rates(runtime, delta, day.date() if day else None)
    reports, lines = [], []
    for served_on, rates in days.items():
        path = _write_csv(files.local, served_on, delta, rates)
        files.publish(path.name)
        is_over = rates[0].complete if rates else window_end_ms(served_on, delta) <= started_ms
        models = [rate.report() for rate in rates]
        reports.append({"date": served_on, "window_complete": is_over, "file": path.resolve(), "models": models})
        lines.append(f"{served_on}, delta {delta}{'' if is_over else ' (the window is not over yet)'}: {path}")
        lines.append("\n".join(map(_line, rates)) or "  No list was served that day.")
    print_result(as_json, {"delta": delta, "days": reports}, *(lines or ["No list has been served lately."]))


def _line(rate: HitRate) -> str:
    return (
        f"  {rate.model:<16} {rate.watched:,} of {counted(rate.recommended, 'movie')} watched "
        f"({rate.watched / rate.recommended:.2%}), {rate.users_with_hit:,} of {counted(rate.users, 'user')} with a hit "
        f"({rate.users_with_hit / rate.users:.1%})"
    )


def _write_csv(folder: Path, day: date, delta: int, rates: Sequence[HitRate]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{day}_with_delta_{delta}.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        for rate in rates:
            [model] = formulas_escaped(pa.array([rate.model])).to_pylist()
            writer.writerow(rate.report() | {"model": model, "window_complete": str(rate.complete).lower()})
    return path
