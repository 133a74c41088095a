"""Finding review bombing, boosting and feedback loops."""

from functools import partial

from reelrank.feature import Feature, Lazy, Step
from reelrank.features.abuse.settings import DetectionSettings

own = partial(Lazy, __name__)

FEATURE = Feature(
    __name__,
    settings=DetectionSettings,
    commands={name: own(f"commands:{name.split()[-1]}") for name in ("monitor", "alerts exclude", "alerts undo")},
    routes=own("routes:install"),
    panels={"dashboard_alert": "abuse/alert.html"},
    steps=[Step("monitor", own("hooks:monitor"))],
    beside_stream=own("hooks:stream_detector"),
    export_user=own("hooks:export_user"),
    erase_user=own("hooks:erase_user"),
)
