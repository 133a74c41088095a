"""Whether recommendations work in production: hit rate, A/B tests and canaries."""

from functools import partial

from reelrank.feature import Feature, Lazy, command_step
from reelrank.features.experiments.settings import ExperimentSettings

own = partial(Lazy, __name__)

FEATURE = Feature(
    __name__,
    settings=ExperimentSettings,
    commands={"experiment": own("commands:experiment"), "hit-rate": own("commands:hit_rate")},
    panels={
        "dashboard": "experiments/section.html",
        "dashboard_banners": "experiments/banner.html",
        "dashboard_models": "experiments/hit_rates.html",
        "dashboard_alert": "experiments/alert.html",
    },
    dashboard=own("hooks:dashboard"),
    metrics=own("hooks:metrics"),
    traffic_split=own("hooks:traffic_split"),
    steps=[command_step("hit-rate"), command_step("experiment", "check")],
    beside_up=own("hooks:monitor"),
    beside_demo=own("simulation:simulation"),
    tidy=own("hooks:tidy"),
    backup=own("hooks:backup"),
)
