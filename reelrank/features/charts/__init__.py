"""What is happening now: the shelves of trending and new movies, and each movie's votes over time."""

from reelrank.feature import Feature, Lazy

FEATURE = Feature(
    __name__,
    routes=Lazy(__name__, "routes:install"),
    panels={"home": "charts/home.html", "movie_figures": "charts/timeline.html"},
)
