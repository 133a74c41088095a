"""A movie's average and weighted score, as the stream works them out. The batch has the same rule in hql/.

Both are in millionths and rounded down, so that every engine gets the same digits.
"""

from collections.abc import Sequence
from operator import mul

import msgspec

from reelrank.domain.scale import MICRO, Scale
from reelrank.domain.votes import Numbers


class Scores(msgspec.Struct, frozen=True, gc=False):
    count: int
    average_micro: int
    weighted_micro: int


class Prior(msgspec.Struct, frozen=True):
    """For its weighted score, every movie starts with so many votes at this mean."""

    votes: int
    mean_micro: int


def scores_of(histogram: Sequence[int], scale: Scale, prior: Prior) -> Scores | None:
    """None without votes."""
    if (count := sum(histogram)) <= 0:
        return None
    steps = sum(map(mul, range(len(histogram)), histogram))
    return Scores(count, *average_and_weighted(count, steps, scale, prior))


def average_and_weighted(count: Numbers, steps: Numbers, scale: Scale, prior: Prior) -> tuple[Numbers, Numbers]:
    """Of `count` ratings that have `steps` between them. Also for whole columns."""
    total = count * scale.minimum_micro + steps * scale.step_micro
    return total // count, (total + prior.votes * prior.mean_micro) // (count + prior.votes)


def displayed(score_micro: int) -> float:
    """To four places, halves up."""
    return (score_micro + 50) // 100 * 100 / MICRO
