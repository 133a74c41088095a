"""Noticing a catalogue whose ids mean other movies than the home's do."""

from collections.abc import Sequence
from typing import NamedTuple

from reelrank.data_prep.stored_catalogue import titled_movies
from reelrank.domain.titles import normalise
from reelrank.domain.wording import counted
from reelrank.warehouse.master.manifest import Load
from reelrank.warehouse.master.master_data import MasterData

_FEWEST_REPLACED = 3  # movies with both a new title and a new year


class Retitling(NamedTuple):
    movies: int
    is_suspect: bool
    description: str


def find_retitling(master: MasterData, earlier: Sequence[Load], load: Load) -> Retitling | None:
    """It is suspect if most movies get a new title, or if most that it names get both a new title and a new year."""
    before = titled_movies(master.storage, earlier) if "movies" in load.tallies else {}
    if not before:
        return None
    pairs = [
        (before[movie_id], new) for movie_id, new in titled_movies(master.storage, [load]).items() if movie_id in before
    ]
    changed = [(old, new) for old, new in pairs if normalise(old["title"]) != normalise(new["title"])]
    if not changed:
        return None
    replaced = sum(old.get("year") != new.get("year") for old, new in changed)
    is_suspect = 2 * len(changed) > len(before) or (2 * replaced > len(pairs) and replaced >= _FEWEST_REPLACED)
    old, new = changed[0]
    return Retitling(
        len(changed),
        is_suspect,
        f"This would retitle {len(changed):,} of the home's {counted(len(before), 'movie')}: "
        f"{old['movie_id']} is {old['title']!r}, and would become {new['title']!r}.",
    )
