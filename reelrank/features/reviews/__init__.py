"""Written reviews in the SQL database: reading, writing, moderating, their votes, and the bulk paths."""

from reelrank.feature import Feature, Lazy
from reelrank.features.reviews.settings import ReviewSettings

FEATURE = Feature(
    __name__,
    settings=ReviewSettings,
    commands={"reviews": Lazy(__name__, "commands:reviews")},
    routes=Lazy(__name__, "routes:install"),
    panels={"movie": "movie_reviews.html", "dashboard_tiles": "moderation_tile.html"},
    dashboard=Lazy(__name__, "hooks:dashboard"),
    beside_web=Lazy(__name__, "hooks:relay_votes"),
    export_user=Lazy(__name__, "hooks:export_user"),
    erase_user=Lazy(__name__, "hooks:erase_user"),
    ban_user=Lazy(__name__, "hooks:ban_user"),
    merge_user=Lazy(__name__, "hooks:merge_user"),
    tidy=Lazy(__name__, "hooks:tidy"),
)
