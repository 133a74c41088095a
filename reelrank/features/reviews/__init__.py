"""Written reviews in the SQL database: reading, writing, moderating, their votes, and the bulk paths."""

from reelrank.feature import Chore, Feature, Lazy

FEATURE = Feature(
    __name__,
    settings=Lazy(__name__, "settings:ReviewSettings"),
    commands={"reviews": Lazy(__name__, "commands:reviews")},
    routes=Lazy(__name__, "routes:install"),
    panels={"movie": "movie_reviews.html", "dashboard_tiles": "moderation_tile.html"},
    dashboard=Lazy(__name__, "hooks:dashboard"),
    chores=[
        Chore("Reviews' votes are waiting", 0.5, Lazy(__name__, "hooks:outbox_relay")),
        Chore("Reviews' stars are not following later ratings", 1, Lazy(__name__, "hooks:rating_follower")),
    ],
    export_user=Lazy(__name__, "hooks:export_user"),
    erase_user=Lazy(__name__, "hooks:erase_user"),
    ban_user=Lazy(__name__, "hooks:ban_user"),
    merge_user=Lazy(__name__, "hooks:merge_user"),
    tidy=Lazy(__name__, "hooks:tidy"),
)
