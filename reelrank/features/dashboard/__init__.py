"""The operator's dashboard and the metrics."""

from reelrank.feature import Feature, Lazy

FEATURE = Feature(__name__, routes=Lazy(__name__, "routes:install"), beside_web=Lazy(__name__, "history:keep_sampling"))
