"""How each model scores. How they are fitted is in `fitting`."""

from reelrank.features.recommend.models.base import Model
from reelrank.features.recommend.models.blend import Blend
from reelrank.features.recommend.models.classic import Als, Cooccurrence, ExactCooccurrence, Popularity, Trending

MODELS: dict[str, type[Model]] = {
    model.name: model for model in (Blend, Als, Cooccurrence, ExactCooccurrence, Trending, Popularity)
}
DEFAULT_MODEL = Blend.name
