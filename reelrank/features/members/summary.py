"""What a user's ratings add up to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain

import msgspec

from reelrank.domain.profiles import Value
from reelrank.domain.scores import scores_of
from reelrank.domain.votes import CODES
from reelrank.serving.queries import LiveView


class GenreSummary(msgspec.Struct):
    genre: str
    count: int
    average: float | None


class UserSummary(msgspec.Struct):
    """`genres` has the most rated first. A banned user's ratings are shown here, and count nowhere else."""

    count: int
    average: float | None
    histogram: dict[str, int]
    genres: list[GenreSummary]
    banned: bool
    profile: dict[str, Value]


def summarise(view: LiveView, user_id: str, versions: Mapping[str, int], shown: Callable[[int], float]) -> UserSummary:
    """`versions` are of their votes. `shown` rounds an average that is in millionths."""
    fields, scale = view.fields(), view.generation.scale

    def average(histogram: Sequence[int]) -> float | None:
        scores = scores_of(histogram, scale, view.generation.prior)
        return shown(scores.average_micro) if scores else None

    by_code = defaultdict(list)
    for movie_id, version in versions.items():
        by_code[version % CODES].append(movie_id)
    by_steps = [by_code[steps] for steps in range(scale.levels)]
    counts = [Counter(chain.from_iterable(movie.genres for movie in map(fields.get, ids) if movie)) for ids in by_steps]
    by_genre = {genre: [own[genre] for own in counts] for genre in sorted(set().union(*counts))}
    genres = [GenreSummary(genre, sum(own), average(own)) for genre, own in by_genre.items()]
    genres.sort(key=lambda genre: -genre.count)
    histogram, standing = list(map(len, by_steps)), view.standing(user_id)
    by_rating = dict(zip(map(str, scale.ratings), histogram, strict=True))
    return UserSummary(sum(histogram), average(histogram), by_rating, genres, standing.is_banned, standing.profile())
