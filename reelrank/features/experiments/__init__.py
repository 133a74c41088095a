"""Whether recommendations work in production: hit rate, A/B tests and canaries."""

from reelrank.feature import Feature, Lazy, command_step

HIT_RATES_FOLDER = "hit-rates"
SIMULATION_FILE = "simulated-visitors.txt"  # in a home that has had them

FEATURE = Feature(
    __name__,
    settings=Lazy(__name__, "settings:ExperimentSettings"),
    commands={"experiment": Lazy(__name__, "commands:experiment"), "hit-rate": Lazy(__name__, "commands:hit_rate")},
    shared_folders=[HIT_RATES_FOLDER],
    routes=Lazy(__name__, "routes:install"),
    panels={
        "dashboard": "experiments/section.html",
        "dashboard_banners": "experiments/banner.html",
        "dashboard_models": "experiments/hit_rates.html",
        "dashboard_alert": "experiments/alert.html",
    },
    dashboard=Lazy(__name__, "hooks:dashboard"),
    problems=Lazy(__name__, "hooks:problems"),
    metrics=Lazy(__name__, "hooks:metrics"),
    traffic_split=Lazy(__name__, "hooks:traffic_split"),
    steps=[command_step("hit-rate"), command_step("experiment", "check")],
    beside_up=Lazy(__name__, "hooks:monitor"),
    beside_demo=Lazy(__name__, "simulation.script:simulation"),
    tidy=Lazy(__name__, "hooks:tidy"),
    backup=Lazy(__name__, "hooks:backup"),
)
