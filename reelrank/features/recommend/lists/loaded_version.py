"""A version, ready to answer: a trained model or an outside service, matched to the live catalogue."""

from abc import ABC, abstractmethod
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from reelrank.domain.errors import Unavailable
from reelrank.features.recommend.inputs.history import Array, Entries, History
from reelrank.features.recommend.lists.catalogue import Catalogue
from reelrank.features.recommend.lists.predictor import Predictor
from reelrank.features.recommend.models.base import unseen
from reelrank.features.recommend.versions.outside import Outside
from reelrank.features.recommend.versions.storage import Trained
from reelrank.serving.catalogue.memo import Memo

_MOST_NEW = 500
_REMEMBERED_LISTS, _MOST_REMEMBERED_PICKS = 5000, 50
_REASONS, _NEWEST_LIKES = 2, 150  # only these can be reasons, so a long history costs no more
_LESSER_REASON = 0.5  # a second reason must have this share of the first one's influence


class Pick(NamedTuple):
    movie_id: str
    score: float
    because: tuple[str, ...] = ()  # ids of movies that the user liked or watched


class ListRequest(NamedTuple):
    user_id: str  # empty for a history that is nobody's
    seen: Entries
    passes: Array  # a mask of the catalogue
    length: int
    with_reasons: bool


class Source(ABC):
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.new = np.empty(0, int)  # the places of the movies that it is too old to know
        self.predictor: Predictor | None = None

    @abstractmethod
    def picks(self, request: ListRequest) -> list[Pick] | None:
        """They may be too few. None if it can make nothing of the history."""

    @abstractmethod
    def matched_to(self, catalogue: Catalogue) -> "Source": ...

    def likeness(self, place: int) -> Array | None:
        """`Model.likeness`, by places in the catalogue."""
        return None

    def is_intact(self) -> bool:
        return True


class TrainedSource(Source):
    def __init__(self, catalogue: Catalogue, trained: Trained) -> None:
        super().__init__(catalogue)
        self._trained = trained
        self._remembered = Memo[list[Pick] | None](_REMEMBERED_LISTS)
        self._catalogue_places = np.array([catalogue.places.get(movie_id, -1) for movie_id in trained.movie_ids])
        self._is_in_catalogue = np.append(catalogue.fields.is_listed, False)[self._catalogue_places]
        self._is_ranked: Array = np.append(catalogue.fields.is_ranked, False)[self._catalogue_places]
        self._item_at = np.full(len(catalogue.places) + 1, -1)  # by place; the last takes those that have none
        self._item_at[self._catalogue_places] = np.arange(len(trained.movie_ids))
        if ratings := trained.model.ratings:
            self.predictor = Predictor(catalogue, ratings, self._item_at)
        years, is_added = catalogue.fields.years, (self._item_at[:-1] < 0) & trained.model.lists_catalogue
        new = np.flatnonzero(is_added | (years >= datetime.now(UTC).year - 1))
        self.new = new[np.argsort(-np.nan_to_num(years[new], nan=np.inf), kind="stable")][:_MOST_NEW]

    def matched_to(self, catalogue: Catalogue) -> Source:
        return TrainedSource(catalogue, self._trained)

    def picks(self, request: ListRequest) -> list[Pick] | None:
        """A visitor sees their list on several pages, and it changes only with their history."""
        if request.length > _MOST_REMEMBERED_PICKS:
            return self._picks(request)
        passes = (
            None if request.passes is self.catalogue.fields.is_ranked else hash(np.packbits(request.passes).tobytes())
        )
        key = hash(b"".join(map(np.ndarray.tobytes, request.seen))), passes, request.length, request.with_reasons
        return self._remembered.get(key) or self._remembered.keep(key, self._picks(request))

    def _picks(self, request: ListRequest) -> list[Pick] | None:
        model, movie_ids = self._trained.model, self._trained.movie_ids
        seen = self._item_at[request.seen.places]
        history = History.from_arrays(seen, request.seen.versions, self.catalogue.generation.scale)
        if not model.can_use(history):
            return None
        is_allowed = unseen(seen[seen >= 0], self._allowed(request.passes))  # also what a cut-off history has lost
        items, scores = model.recommend(history, is_allowed, request.length)
        if not np.isfinite(scores).all():
            raise ValueError("a score is not a number")
        reasons = self._reasons(history, items) if request.with_reasons and history.size else [()] * len(items)
        return list(map(Pick, [movie_ids[item] for item in items.tolist()], scores.tolist(), reasons))

    def likeness(self, place: int) -> Array | None:
        if (item := int(self._item_at[place])) < 0 or (likeness := self._trained.model.likeness(item)) is None:
            return None
        by_place: Array = np.append(likeness, 0)[self._item_at[:-1]]
        return by_place

    def is_intact(self) -> bool:
        return self._trained.is_intact()

    def _allowed(self, passes: Array) -> Array:
        """That mask of the catalogue, as one of the model's items."""
        if passes is self.catalogue.fields.is_ranked:
            return self._is_ranked
        allowed: Array = self._is_in_catalogue & passes[self._catalogue_places]
        return allowed

    def _reasons(self, history: History, items: Array) -> list[tuple[str, ...]]:
        likes = np.flatnonzero(history.is_liked & self._is_in_catalogue[history.items])[:_NEWEST_LIKES]
        influence = self._trained.model.influence(history, likes, items).T
        entries = np.argsort(-influence, axis=1, kind="stable")[:, :_REASONS]
        strongest = np.take_along_axis(influence, entries, axis=1)
        is_reason = (strongest > 0) & (strongest >= _LESSER_REASON * strongest[:, :1])
        reasons = np.where(is_reason, history.items[likes[entries]], -1)
        return [tuple(self._trained.movie_ids[item] for item in own if item >= 0) for own in reasons.tolist()]


class OutsideSource(Source):
    def __init__(self, catalogue: Catalogue, outside: Outside) -> None:
        super().__init__(catalogue)
        self._outside = outside

    def matched_to(self, catalogue: Catalogue) -> Source:
        return OutsideSource(catalogue, self._outside)

    def picks(self, request: ListRequest) -> list[Pick] | None:
        if not request.user_id:  # it can be asked only by id
            return None
        places, is_open = self.catalogue.places, unseen(request.seen.places, request.passes)
        if not (known := [key for key in dict.fromkeys(self._outside.ask(request.user_id)) if key in places]):
            raise Unavailable("service", "its answer names no movie of the catalogue")
        kept = [key for key in known if is_open[places[key]]]
        return [Pick(movie_id, 1 / rank) for rank, movie_id in enumerate(kept[: request.length], 1)]
