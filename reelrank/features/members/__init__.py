"""A user as a whole: their lists and summary, signing in, bans, merges, export and erasure."""

from reelrank.feature import Feature, Lazy

FEATURE = Feature(
    __name__,
    commands={"user": Lazy(__name__, "commands:user")},
    routes=Lazy(__name__, "routes:install"),
    links={"me.show": "Yours"},
    panels={"footer": "members/signed_in.html", "movie_beside": "members/watchlist_button.html"},
    beside_web=Lazy(__name__, "hooks:finish_erasures"),
)
