"""The operator's dashboard, the metrics, and the watch that raises alerts about the site's health."""

from reelrank.feature import Feature, Lazy

FEATURE = Feature(__name__, routes=Lazy(__name__, "routes:install"), beside_web=Lazy(__name__, "hooks:keep_watch"))
