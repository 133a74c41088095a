"""LightGBM's trees, which a model keeps as an array of their text."""

from collections.abc import Callable
from functools import partial
from types import ModuleType

from reelrank.domain.errors import ReelrankError
from reelrank.features.recommend.history import Array


def lightgbm() -> ModuleType:
    """It takes a second to import, so only a process that has trees does."""
    try:
        import lightgbm
    except OSError as error:
        remedy = "Install OpenMP: the package libgomp1 on Debian, or libomp with Homebrew"
        raise ReelrankError(f"LightGBM cannot start. {remedy}. It said: {str(error).splitlines()[0]}") from None
    return lightgbm


def load_trees(text: Array) -> Callable[[Array], Array]:
    """From rows of features to scores."""
    return partial(lightgbm().Booster(model_str=text.tobytes().decode()).predict, num_threads=1)
