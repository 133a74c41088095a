"""How each model scores. They need numpy alone; how they are fitted is in `fitting`."""

from reelrank.recommend.models.als import Als
from reelrank.recommend.models.base import Model
from reelrank.recommend.models.blend import Blend
from reelrank.recommend.models.cooccurrence import Cooccurrence, ExactCooccurrence
from reelrank.recommend.models.popularity import Popularity, Trending

MODELS: dict[str, type[Model]] = {
    model.name: model for model in (Blend, Als, Cooccurrence, ExactCooccurrence, Trending, Popularity)
}
DEFAULT_MODEL = Blend.name
