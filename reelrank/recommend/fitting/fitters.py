"""The fitter of each model, by the model's name."""

from reelrank.recommend.fitting import classic
from reelrank.recommend.fitting.base import Fitter
from reelrank.recommend.fitting.blend import BlendFitter

FITTERS: dict[str, Fitter] = {
    fitter.model.name: fitter
    for fitter in (
        BlendFitter(),
        classic.AlsFitter(),
        classic.CooccurrenceFitter(),
        classic.ExactCooccurrenceFitter(),
        classic.TrendingFitter(),
        classic.PopularityFitter(),
    )
}
