"""A file's rating scale against the home's: what fits, what is converted, and what is refused."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from reelrank.data_prep.formats.base import Format
from reelrank.data_prep.options import ReadOptions
from reelrank.domain.errors import ReelrankError
from reelrank.domain.scale import HALF_STARS, Scale

# What a file's values may turn out to be on, the narrower first.
_USUAL_SCALES = [
    Scale.parse(text)
    for text in [
        "1:5:1",
        "0:5:1",
        "0.5:5:0.5",
        "0:5:0.5",
        "1:10:1",
        "0:10:1",
        "0:10:0.5",
        "0:5:0.1",
        "0:10:0.1",
        "0:100:1",
    ]
]
_NEARLY_ALL = 0.95
_FEWEST_TO_TELL = 5


class ScaleRule:
    """One file is read on the scale `source`, and stored on `target`."""

    def __init__(self, name: str, format: Format, options: ReadOptions, home: Scale | None) -> None:
        self._name = name
        self._home = home
        self._is_stated = options.scale is not None
        self._is_assumed = format.has_any_scale and not (options.scale or (options.rescale and home))
        self.source = home if home and self._is_assumed else options.scale or format.scale
        self.target = home or (HALF_STARS if format.is_personal else self.source)
        self._converts = options.rescale or format.is_personal
        self._fewest_to_tell = 1 if format.is_personal else _FEWEST_TO_TELL
        if not self._converts and self.source.maximum != self.target.maximum:
            raise self._mismatch("")

    def judge(self, values: Counter[float]) -> None:
        """Refuses a file whose ratings, counted in `values`, would be misread or only partly stored."""
        if not self._converts:
            misfits = [value for value in self.source.ratings if value in values and value not in self.target.ratings]
            if misfits:
                raise self._mismatch(f", which has no {min(misfits):g}")
        if not self._is_stated and (shown := self._scale_shown(values)):
            raise ReelrankError(
                f"{self._name} is refused: its ratings look like the scale {shown}, not {self.source}. "
                f"{self.remedy(shown)} If {self.source} is right, say so with --scale {self.source}."
            )

    def remedy(self, likely: Scale | None = None) -> str:
        flag = f"--scale {likely or 'MIN:MAX:STEP'}"
        if self._home:
            return f"This home's scale is {self._home}: convert the file to it with {flag} --rescale."
        return f"Name the file's own scale with {flag}" + ("." if likely else ", such as 1:10:1.")

    def _mismatch(self, detail: str) -> ReelrankError:
        return ReelrankError(
            f"{self._name} is refused: it is on the scale {self.source}, and this home's scale is {self.target}"
            f"{detail}. Convert it with --rescale, or use another home (--home)."
        )

    def _scale_shown(self, values: Counter[float]) -> Scale | None:
        total = values.total()
        for scale in _USUAL_SCALES:
            held = Counter({value: values[value] for value in scale.ratings if value in values})
            if held.total() < _NEARLY_ALL * total:
                continue
            is_far_lower = (
                self._is_assumed and 2 * scale.maximum <= self.source.maximum and total >= self._fewest_to_tell
            )
            off_scale = Counter({value: count for value, count in held.items() if value not in self.source.ratings})
            if is_far_lower or _are_more_than_strays(off_scale, total):
                return scale
        return None


def rescaled_steps(source: Scale, target: Scale) -> NDArray[np.int8]:
    """For each step of `source`, the step of `target` nearest to the same share of the maximum. Halves go up."""
    shares = np.array(source.ratings) * target.maximum / source.maximum
    steps = np.floor(np.round((shares - target.minimum) / target.step, 6) + 0.5)
    nearest: NDArray[np.int8] = np.clip(steps, 0, target.levels - 1).astype(np.int8)
    return nearest


def _are_more_than_strays(off_scale: Counter[float], total: int) -> bool:
    """Slips are rare, and a placeholder such as 99 is one value. Another scale shows as several, or as many zeros."""
    count = off_scale.total()
    if len(off_scale) == 1:
        return 0 in off_scale and count >= max(_FEWEST_TO_TELL, total / 10)
    return count > 0 and count >= total / (5 if len(off_scale) == 2 else 20)
