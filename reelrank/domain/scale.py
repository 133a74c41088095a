"""A home's rating scale. Ratings are stored as whole steps above its minimum."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from reelrank.domain.errors import InvalidEvent, InvalidValue, Reason

MICRO = 1_000_000  # averages are computed in millionths, so every engine gets the same digits
MAX_RATING = 100
MAX_LEVELS = 101


@dataclass(frozen=True)
class Scale:
    minimum: float
    maximum: float
    step: float

    def __post_init__(self) -> None:
        if not (0 <= self.minimum < self.maximum <= MAX_RATING and 0.001 <= self.step <= MAX_RATING):
            raise InvalidValue("scale", f"needs 0 <= MIN < MAX <= {MAX_RATING} and a STEP above 0")
        if (round(self.maximum * MICRO) - self.minimum_micro) % self.step_micro or self.levels > MAX_LEVELS:
            raise InvalidValue("scale", f"must get from MIN to MAX in at most {MAX_LEVELS - 1} whole steps")

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            minimum, maximum, step = map(float, text.split(":"))
        except ValueError:
            raise InvalidValue("scale", f"is written MIN:MAX:STEP, such as 0.5:5:0.5, not {text!r}") from None
        return cls(minimum, maximum, step)

    def __str__(self) -> str:
        return f"{self.minimum:g}:{self.maximum:g}:{self.step:g}"

    @cached_property
    def minimum_micro(self) -> int:
        return round(self.minimum * MICRO)

    @cached_property
    def step_micro(self) -> int:
        return round(self.step * MICRO)

    @cached_property
    def levels(self) -> int:
        return (round(self.maximum * MICRO) - self.minimum_micro) // self.step_micro + 1

    @cached_property
    def ratings(self) -> tuple[float, ...]:
        """Every rating, lowest first, so `ratings[steps]` is the rating that `steps` stands for."""
        return tuple((self.minimum_micro + steps * self.step_micro) / MICRO for steps in range(self.levels))

    @cached_property
    def _steps_of(self) -> dict[float, int]:
        return {rating: steps for steps, rating in enumerate(self.ratings)}

    def steps(self, rating: float) -> int:
        if (steps := self._steps_of.get(rating)) is not None:
            return steps
        if not math.isfinite(rating):
            raise InvalidEvent(Reason.BAD_RATING, "rating", "must be a number")
        if abs(rating) <= MAX_RATING and (rounded := round(rating * MICRO) / MICRO) in self._steps_of:
            return self._steps_of[rounded]
        raise InvalidEvent(
            Reason.OFF_SCALE, "rating", f"must be from {self.minimum:g} to {self.maximum:g} in steps of {self.step:g}"
        )


HALF_STARS = Scale(0.5, 5.0, 0.5)
