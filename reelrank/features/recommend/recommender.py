"""Lists for a user from their current votes. The web app and `reelrank recommend` both use this, and nothing else."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.movies import Movie
from reelrank.features.recommend.catalogue import EVERYTHING, Catalogue, Filter
from reelrank.features.recommend.history import merge_versions, present
from reelrank.features.recommend.model_cache import ModelCache
from reelrank.features.recommend.registry import POPULARITY
from reelrank.features.recommend.sources import ListRequest, Pick
from reelrank.serving.queries import LiveView, Queries
from reelrank.serving.store import NoSuchTable

logger = logging.getLogger(__name__)

_WARNING_SECONDS = 30


class Recommendations(NamedTuple):
    model: str  # the label of the version that made the list
    picks: list[Pick]
    catalogue: Catalogue  # it has the titles
    failed: bool = False  # the version that was asked for failed, so popularity stood in


class Recommender:
    """One for each process."""

    def __init__(self, models: ModelCache, queries: Queries) -> None:
        self._queries = queries
        self._models = models
        self._quiet_until: dict[str, float] = {}

    def recommend(
        self,
        user_id: str,
        count: int,
        wanted: Filter = EVERYTHING,
        *,
        label: str | None = None,
        with_reasons: bool = False,
    ) -> Recommendations:
        """By the version `label`, or the live one. It raises only if this process has never seen the catalogue."""
        try:
            return self._recommend(user_id, count, wanted, label or self._models.live_label(), with_reasons)
        except (Unavailable, NoSuchTable) as error:
            if (catalogue := self._models.last_catalogue) is None:
                raise
            self._warn("the store", error)
            popular = islice(catalogue.popular(None, catalogue.passing(wanted), ()), count)
            return Recommendations(POPULARITY.label, [Pick(*entry) for entry in popular], catalogue, failed=True)

    def similar(self, view: LiveView, movie: Movie, count: int) -> Recommendations:
        """What the model lacks is made up with popular movies that share all of this one's genres, then fewer."""
        label, catalogue, picks = self._models.live_label(), self._models.catalogue(view), []
        if label != POPULARITY.label:
            with self._warning_on_failure(label):
                picks = self._models.source(label, catalogue).similar(movie.movie_id, count)
        label = label if picks else POPULARITY.label
        if len(picks) < count:
            shared = catalogue.shared_genres(movie.genres)
            for genres in range(len(movie.genres), -1, -1):
                taken = {movie.movie_id, *(pick.movie_id for pick in picks)}
                popular = catalogue.popular(view, shared == genres, taken)
                picks += [Pick(movie_id, 0.0) for movie_id, _ in islice(popular, count - len(picks))]
        return Recommendations(label, picks, catalogue)

    def _recommend(self, user_id: str, count: int, wanted: Filter, label: str, with_reasons: bool) -> Recommendations:
        view = self._queries.live()
        sections = view.sections(user_id)
        versions = merge_versions(sections["votes"], sections["watches"])
        catalogue, picks, failed = self._models.catalogue(view), None, False
        passes = catalogue.passing(wanted, present(sections["dismissed"]))
        if label != POPULARITY.label:
            failed = True
            with self._warning_on_failure(label):
                request = ListRequest(user_id, versions, passes, count, with_reasons)
                picks = self._models.source(label, catalogue).picks(request)
                failed = False
        if picks is None:
            label, picks = POPULARITY.label, []
        if len(picks) < count:
            taken = {*versions, *(pick.movie_id for pick in picks)}
            filling = islice(catalogue.popular(view, passes, taken), count - len(picks))
            picks += [Pick(movie_id, min(picks[-1].score, 0.0) if picks else score) for movie_id, score in filling]
        return Recommendations(label, picks, catalogue, failed)

    @contextmanager
    def _warning_on_failure(self, label: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # whatever a model does, the user gets a list
            self._warn(label, error)

    def _warn(self, part: str, error: Exception) -> None:
        if time.monotonic() >= self._quiet_until.get(part, 0):
            self._quiet_until[part] = time.monotonic() + _WARNING_SECONDS
            is_bug = not isinstance(error, ReelrankError | NoSuchTable)
            logger.warning("Popularity stands in, because %s failed: %s", part, error, exc_info=is_bug)
