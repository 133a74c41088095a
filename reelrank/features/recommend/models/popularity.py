"""The same order for everyone."""

from reelrank.features.recommend.history import Array, History
from reelrank.features.recommend.models.base import Model


class Popularity(Model):
    """What most users liked or watched."""

    name = "popularity"
    is_personal = False

    def scores(self, history: History, is_open: Array) -> Array:
        return self.arrays["popularity"]


class Trending(Popularity):
    """Popularity in which a vote's weight halves with age."""

    name = "trending"
