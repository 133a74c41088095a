"""Recommendations: the models, their registry, and scoring a user from their current votes."""

from functools import partial

from reelrank.feature import Feature, Lazy, Step
from reelrank.features.recommend.settings import RecommendationSettings

IMPRESSIONS = "served"  # the topic

own = partial(Lazy, __name__)

FEATURE = Feature(
    __name__,
    settings=RecommendationSettings,
    commands={name: own(f"commands:{name}") for name in ("train", "evaluate", "models", "recommend")},
    topics=[IMPRESSIONS],
    routes=own("routes:install"),
    links={"for_you.show": "For you"},
    panels={
        "movie": "movie_similar.html",
        "dashboard": "recommend/section.html",
        "dashboard_tiles": "recommend/tile.html",
    },
    dashboard=own("hooks:dashboard"),
    steps=[Step("train", own("hooks:train"), needs=("batch",))],
    beside_demo=own("hooks:train_for_demo"),
    export_user=own("hooks:export_user"),
    erase_user=own("hooks:erase_user"),
    tidy=own("hooks:tidy"),
    backup=own("hooks:backup"),
)
