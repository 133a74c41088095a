"""The operator's dashboard and the metrics."""

from functools import partial

from reelrank.feature import Feature, Lazy

own = partial(Lazy, __name__)

FEATURE = Feature(
    __name__,
    routes=own("routes:install"),
    beside_web=own("measuring:keep_sampling"),
)
