"""Recommendations: the models, their registry, and scoring a user from their current votes."""

from reelrank.feature import Chore, Feature, Job, Lazy, Step

IMPRESSIONS = "served"  # the topic
MODELS_FOLDER = "models"
RETRAIN = "retrain"  # the kind of job

FEATURE = Feature(
    __name__,
    settings=Lazy(__name__, "settings:RecommendationSettings"),
    commands={name: Lazy(__name__, f"commands:{name}") for name in ("train", "evaluate", "models", "recommend")},
    topics=[IMPRESSIONS],
    archive=Lazy(__name__, "parts:open_archive"),
    shared_folders=[MODELS_FOLDER],
    routes=Lazy(__name__, "routes:install"),
    links={"for_you.show": "For you"},
    panels={
        "home": "recommend/home.html",
        "movie": "movie_similar.html",
        "movie_beside": "recommend/prediction.html",
        "dashboard": "recommend/section.html",
        "dashboard_tiles": "recommend/tile.html",
    },
    dashboard=Lazy(__name__, "hooks:dashboard"),
    problems=Lazy(__name__, "hooks:problems"),
    preload=Lazy(__name__, "hooks:preload"),
    steps=[Step("train", Lazy(__name__, "hooks:train"), needs=("batch",))],
    jobs={RETRAIN: Job(Lazy(__name__, "hooks:retrain"), runs_spark=True)},
    chores=[
        Chore("The layout of the models in use is not known", 2, Lazy(__name__, "hooks:outdated_models")),
        Chore("The live model's failures are not being counted", 5, Lazy(__name__, "hooks:failure_watch")),
    ],
    beside_demo=Lazy(__name__, "hooks:train_for_demo"),
    export_user=Lazy(__name__, "hooks:export_user"),
    purge_user=Lazy(__name__, "hooks:purge_user"),
    tidy=Lazy(__name__, "hooks:tidy"),
    backup=Lazy(__name__, "hooks:backup"),
)
