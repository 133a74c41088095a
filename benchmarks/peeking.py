"""How often simulated A/B tests declare a winner when people look every day, beside a z-test used the same way.

python -m benchmarks.peeking [--tests 1000] [--days 28] [--users 1000] [--rate 0.2]
"""

import math
import resource
from collections.abc import Callable, Iterator

import click
import numpy as np

from reelrank.eventlog.base import Position
from reelrank.features.experiments.measure.statistics import analyse
from reelrank.features.experiments.plan.state import Experiment, Users

Judge = Callable[[dict[str, Users]], bool]


def daily_looks(
    random: np.random.Generator, days: int, users: int, rates: tuple[float, float], share: float = 0.5
) -> Iterator[dict[str, Users]]:
    """`users` new users come each day, and `share` of them get b."""
    in_b = random.binomial(users, share, days)
    sizes = np.array([users - in_b, in_b])
    hits = random.binomial(sizes, np.array(rates)[:, None])
    for (a, b), (a_hits, b_hits) in zip(sizes.cumsum(1).T.tolist(), hits.cumsum(1).T.tolist(), strict=True):
        yield {"a": Users(a, a, a_hits), "b": Users(b, b, b_hits)}


def reelrank_judge(share: float = 0.5) -> Judge:
    experiment = Experiment("simulated", "", {"a": 1 - share, "b": share}, 0, 100, 0, 0, Position("", {}))
    return lambda users: analyse(experiment, users, 0).comparisons[0].verdict in ("better", "worse")


def z_test(users: dict[str, Users]) -> bool:
    a, b = users.values()
    pooled = (a.with_hit + b.with_hit) / (a.judged + b.judged)
    error = math.sqrt(pooled * (1 - pooled) * (1 / a.judged + 1 / b.judged))
    return abs(a.with_hit / a.judged - b.with_hit / b.judged) > 1.96 * error


def share_with_a_winner(
    judge: Judge, tests: int, days: int, users: int, rates: tuple[float, float], share: float = 0.5
) -> float:
    random = np.random.default_rng(0)
    return sum(any(map(judge, daily_looks(random, days, users, rates, share))) for _ in range(tests)) / tests


@click.command()
@click.option("--tests", default=1000)
@click.option("--days", default=28)
@click.option("--users", default=1000, help="New users a day, in both arms together.")
@click.option("--rate", default=0.2, help="The control's share of users with a hit.")
def main(tests: int, days: int, users: int, rate: float) -> None:
    for case, lift in ("A/A", 1.0), ("10% lift", 1.1):
        ours, baseline = (
            share_with_a_winner(judge, tests, days, users, (rate, rate * lift)) for judge in (reelrank_judge(), z_test)
        )
        ratio = f"{ours / baseline:.2f}" if baseline else "none"
        click.echo(f"{case}: reelrank declares a winner in {ours:.1%}, a daily z-test in {baseline:.1%}; ratio {ratio}")
    click.echo(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
