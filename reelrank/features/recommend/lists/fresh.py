"""Gives a few places in a list to what no training can have seen: movies that are taking off, and new ones."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from reelrank.features.recommend.inputs.history import Array, Entries, History
from reelrank.features.recommend.lists.catalogue import Catalogue
from reelrank.features.recommend.lists.loaded_version import Pick
from reelrank.features.recommend.models.base import unseen

_EVERY, _TRENDING_PLACE, _NEW_PLACE = 7, 2, 5  # of every seven places, the third and the sixth
_MOST_OFFERS = 30  # of either kind
_FEW_VOTES = 20  # with more, a new movie must earn its place
_ENTRIES = 50  # the newest of a history that are compared
_ALIKE = 0.25
_DISLIKE_MARGIN = 0.1


def with_fresh(picks: list[Pick], catalogue: Catalogue, seen: Entries, passes: Array, new: Array) -> list[Pick]:
    """As many picks again. `new` are the places of the new movies."""
    standings, movie_ids = catalogue.standings, catalogue.movie_ids
    if not (len(standings.trending) or len(new)):
        return picks

    is_open = unseen(seen.places, passes)
    trending = standings.trending[is_open[standings.trending]][:_MOST_OFFERS]
    places = np.concatenate([trending, new[is_open[new] & (standings.votes[new] < _FEW_VOTES)]])
    history = History.from_arrays(*seen, catalogue.generation.scale, _ENTRIES)
    if not (history.size and len(places)):
        return _mixed(picks, [Pick(movie_ids[place], 0) for place in trending], [])

    likeness, is_telling = catalogue.descriptions().likeness(history.items, places)
    pulls = likeness * (history.weights * (history.is_liked & catalogue.fields.is_listed[history.items]))[:, None]
    pull, telling = pulls.max(axis=0), pulls * is_telling
    reasons = [(movie_ids[history.items[own.argmax()]],) if own.any() else () for own in telling.T]
    is_welcome = (likeness * (history.aversions > 0)[:, None]).max(axis=0) <= pull + _DISLIKE_MARGIN
    is_new = np.arange(len(places)) >= len(trending)
    alike = np.flatnonzero(is_welcome & is_new & (pull >= _ALIKE))
    alike = alike[np.argsort(-pull[alike], kind="stable")][:_MOST_OFFERS]
    return _mixed(
        picks,
        [Pick(movie_ids[place], 0) for place in places[is_welcome & ~is_new]],
        [Pick(movie_ids[places[one]], 0, reasons[one]) for one in alike],
    )


def _mixed(picks: Sequence[Pick], trending: Sequence[Pick], new: Sequence[Pick]) -> list[Pick]:
    """Each place keeps its score."""
    usual, listed = iter(picks), dict[str, Pick]()
    reserved = {_TRENDING_PLACE: iter(trending), _NEW_PLACE: iter(new)}
    for place, (_, score, _) in enumerate(picks):
        offers = chain(reserved.get(place % _EVERY, ()), usual)
        pick = next(offer for offer in offers if offer.movie_id not in listed)
        listed[pick.movie_id] = pick._replace(score=score)
    return list(listed.values())
