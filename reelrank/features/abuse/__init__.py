"""Finding review bombing, boosting and feedback loops."""

from reelrank.feature import Feature, Lazy, Step

FEATURE = Feature(
    __name__,
    settings=Lazy(__name__, "settings:DetectionSettings"),
    commands={"monitor": Lazy(__name__, "commands:monitor")}
    | {f"alerts {name}": Lazy(__name__, f"commands:{name}") for name in ("exclude", "undo")},
    routes=Lazy(__name__, "routes:install"),
    panels={"dashboard_alert": "abuse/alert.html", "dashboard_account": "abuse/account.html"},
    steps=[Step("monitor", Lazy(__name__, "hooks:monitor"))],
    beside_stream=Lazy(__name__, "hooks:stream_detector"),
    export_user=Lazy(__name__, "hooks:export_user"),
    erase_user=Lazy(__name__, "hooks:erase_user"),
)
