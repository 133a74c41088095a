"""Predicted ratings of the live catalogue's movies, by their votes as they now stand."""

from typing import Self

import numpy as np

from reelrank.domain.votes import CODES
from reelrank.features.recommend.inputs.history import WATCHED, Array, Entries, History
from reelrank.features.recommend.lists.catalogue import Catalogue
from reelrank.features.recommend.models.ratings import MOST_RATINGS, Learnt, RatingModel, expected_levels

_DECIMALS = 3
_SAMPLE = 2000  # movies, which tell what is usual in the catalogue


class Predictor:
    def __init__(self, catalogue: Catalogue, model: RatingModel, item_at: Array) -> None:
        """`item_at` has the model's item for each place in the catalogue, or -1."""
        self.catalogue, self._model, self._item_at = catalogue, model, item_at

    @classmethod
    def untrained(cls, catalogue: Catalogue) -> Self:
        movies = catalogue.fields.movies
        return cls(catalogue, RatingModel.untrained(movies[:: 1 + len(movies) // _SAMPLE]), np.full(len(movies), -1))

    def levels(self, seen: Entries, places: Array) -> Array:
        """What the user would give each, from 0 to 1. Their watches are passed over."""
        rated = seen.part(seen.versions % CODES != WATCHED)
        history = History.from_arrays(*rated, self.catalogue.generation.scale, MOST_RATINGS)
        both = np.concatenate([history.items, places])
        return expected_levels(history, both, self._learnt(both), self.catalogue.standings.for_predictions)

    def ratings(self, votes: Entries, movie_ids: list[str]) -> dict[str, float]:
        """On the site's scale, for those that are listed or were merged. One that the user has rated keeps that."""
        fields, scale = self.catalogue.fields, self.catalogue.generation.scale
        found = {key: fields.places.get(fields.merged_into.get(key, key)) for key in movie_ids}
        known = {key: place for key, place in found.items() if place is not None and fields.is_listed[place]}
        places = np.fromiter(known.values(), np.int64, len(known))
        levels = self.levels(votes, places).astype(float)
        predicted = (scale.minimum + levels * (scale.maximum - scale.minimum)).round(_DECIMALS)
        own = votes.part(np.isin(votes.places, places))
        steps = dict(zip(own.places.tolist(), (own.versions % CODES).tolist(), strict=True))
        return {
            key: scale.ratings[steps[place]] if place in steps else rating
            for (key, place), rating in zip(
                known.items(), predicted.clip(scale.minimum, scale.maximum).tolist(), strict=True
            )
        }

    def _learnt(self, places: Array) -> Learnt:
        items = self._item_at[places]
        if not (is_new := items < 0).any():
            return self._model.learnt(items)
        guessed = self._model.guessed([self.catalogue.fields.movies[place] for place in places[is_new].tolist()])
        order = np.argsort(np.argsort(is_new, kind="stable"))
        parts = zip(self._model.learnt(items[~is_new]), guessed, strict=True)
        return Learnt(*(np.concatenate(both)[order] for both in parts))
