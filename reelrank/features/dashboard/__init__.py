"""The operator's dashboard, the metrics, and the watch that raises alerts about the site's health."""

from reelrank.feature import Chore, Feature, Lazy

SAMPLE_MS = 10_000

FEATURE = Feature(
    __name__,
    routes=Lazy(__name__, "routes:install"),
    chores=[Chore("The dashboard's history is not being kept", SAMPLE_MS / 1000, Lazy(__name__, "hooks:watch"))],
)
