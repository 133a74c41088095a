"""Lists for a user from their current votes. The web app and `reelrank recommend` both use this, and nothing else."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.features.recommend.inputs.history import merge_versions
from reelrank.features.recommend.lists.catalogue import Catalogue
from reelrank.features.recommend.lists.fresh import with_fresh
from reelrank.features.recommend.lists.loaded_version import ListRequest, Pick
from reelrank.features.recommend.lists.model_cache import ModelCache
from reelrank.features.recommend.lists.predictor import Predictor
from reelrank.features.recommend.models.similar import shortlist
from reelrank.features.recommend.versions.registry import OUTSIDE, POPULARITY
from reelrank.serving.catalogue.filter import NO_FILTER, Filter
from reelrank.serving.queries import LiveView, Queries
from reelrank.serving.schema.user_rows import Layers
from reelrank.serving.store.base import NoSuchTable

logger = logging.getLogger(__name__)

_WARNING_SECONDS = 30
_LONGEST_SHORTLIST = 500  # that is remembered
_SECTIONS = "votes", "watches", "dismissed"


class Recommendations(NamedTuple):
    model: str  # the label of the version that made the list
    picks: list[Pick]
    catalogue: Catalogue  # it has the titles
    failed: bool = False  # the version that was asked for failed, so popularity stood in
    asked: str | None = None  # its label, if it came to be asked


class Recommender:
    """One for each process."""

    def __init__(self, models: ModelCache, queries: Queries) -> None:
        self._queries = queries
        self._models = models
        self._quiet_until: dict[str, float] = {}
        self._untrained: Predictor | None = None

    def recommend(
        self,
        user: str | Mapping[str, int],
        count: int,
        wanted: Filter = NO_FILTER,
        *,
        label: str | None = None,
        with_reasons: bool = False,
    ) -> Recommendations:
        """For a user's id, or for votes that are nobody's, as versions by movie id.

        The list is by the version `label`, or the live one. It raises only if this process has seen no catalogue.
        """
        try:
            return self._recommend(user, count, wanted, label or self._models.live_label.get(), with_reasons)
        except (Unavailable, NoSuchTable) as error:
            if (catalogue := self._models.last_catalogue) is None:
                raise
            self._warn("the store", error)
            seen = catalogue.entries(Layers(live={} if isinstance(user, str) else user))
            popular = catalogue.popular(catalogue.passing(wanted), seen.places, count)
            return Recommendations(POPULARITY.label, [Pick(*entry) for entry in popular], catalogue, failed=True)

    def similar(self, view: LiveView, movie_id: str, count: int, wanted: Filter = NO_FILTER) -> Recommendations:
        """The label is that of the live version only if it knows who else saw the movie."""
        label, catalogue, source = self._models.live_label.get(), self._models.catalogue(view), None
        place, likes = catalogue.places.get(movie_id), catalogue.standings.scores
        if place is None:
            return Recommendations(POPULARITY.label, [], catalogue)
        if label != POPULARITY.label:
            with self._warning_on_failure(label):
                source = self._models.source(label, catalogue)
        key = place, float(likes[place]), count, source and label
        if wanted != NO_FILTER or (found := catalogue.shortlists.get(key)) is None:
            by_fans = None
            with self._warning_on_failure(label):
                by_fans = source.likeness(place) if source else None
            near = shortlist(place, catalogue.descriptions(), likes[place], by_fans, catalogue.passing(wanted), count)
            found = POPULARITY.label if by_fans is None else label, near
            if wanted == NO_FILTER and len(near.places) <= _LONGEST_SHORTLIST:  # a filter may go by votes
                catalogue.shortlists.keep(key, found)
        made_by, near = found
        picks = [Pick(catalogue.movie_ids[other], score) for other, score in near.closest(likes, count).items()]
        return Recommendations(made_by, picks, catalogue)

    def predict(self, view: LiveView, votes: Layers, movie_ids: list[str], min_ratings: int = 0) -> dict[str, float]:
        """The ratings that someone with these votes would give, by the live version if it can tell."""
        label, catalogue = self._models.live_label.get(), self._models.catalogue(view)
        if len((entries := catalogue.entries(votes)).places) < min_ratings:
            return {}
        if label != POPULARITY.label:
            with self._warning_on_failure(label):
                if predictor := self._models.source(label, catalogue).predictor:
                    return predictor.ratings(entries, movie_ids)
        if not ((predictor := self._untrained) and predictor.catalogue is catalogue):
            self._untrained = predictor = Predictor.untrained(catalogue)
        return predictor.ratings(entries, movie_ids)

    def load(self) -> None:
        """Whatever the next request would have to wait for."""
        catalogue = self._models.catalogue(self._queries.live())
        if (label := self._models.live_label.get()) != POPULARITY.label:
            with self._warning_on_failure(label):
                self._models.source(label, catalogue)
        catalogue.descriptions()

    def _recommend(
        self, user: str | Mapping[str, int], count: int, wanted: Filter, label: str, with_reasons: bool
    ) -> Recommendations:
        view = self._queries.live()
        if isinstance(user, str):
            user_id, sections = user, view.remembered_sections(user)
        else:
            user_id, sections = "", {"votes": Layers(live=user)}
        catalogue, source, picks, failed = self._models.catalogue(view), None, None, False
        votes, watches, dismissed = (catalogue.entries(sections.get(name, Layers())) for name in _SECTIONS)
        seen, passes = merge_versions(votes, watches), catalogue.passing(wanted, dismissed.places)
        if label != POPULARITY.label:
            failed = True
            with self._warning_on_failure(label):
                source = self._models.source(label, catalogue)
                picks = source.picks(ListRequest(user_id, seen, passes, count, with_reasons))
                failed = False
        asked = label
        if picks is None:
            label, picks = POPULARITY.label, []
        if len(picks) < count:
            listed = np.array([catalogue.places[pick.movie_id] for pick in picks], int)
            filling = catalogue.popular(passes, np.concatenate([seen.places, listed]), count - len(picks))
            picks = [*picks, *(Pick(key, min(picks[-1].score, 0.0) if picks else score) for key, score in filling)]
        if not label.startswith(OUTSIDE):  # someone else's list is judged as it came
            picks = with_fresh(picks, catalogue, seen, passes, source.new if source else np.empty(0, int))
        return Recommendations(label, picks, catalogue, failed, asked)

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
