"""Written reviews in the SQL database: reading, writing, moderating, their votes, and the bulk paths."""

from functools import partial

from reelrank.feature import Feature, Lazy
from reelrank.features.reviews.settings import ReviewSettings

own = partial(Lazy, __name__)

FEATURE = Feature(
    __name__,
    settings=ReviewSettings,
    commands={"reviews": own("commands:reviews")},
    routes=own("routes:install"),
    panels={"movie": "movie_reviews.html"},
    beside_web=own("hooks:relay_votes"),
    export_user=own("hooks:export_user"),
    erase_user=own("hooks:erase_user"),
    tidy=own("hooks:tidy"),
)
