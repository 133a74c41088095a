"""What a user's ratings add up to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import msgspec

from reelrank.domain.profiles import Value
from reelrank.domain.scale import MICRO
from reelrank.serving.queries import LiveView, Vote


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


def summarise(view: LiveView, user_id: str, votes: Sequence[Vote], shown: Callable[[int], float]) -> UserSummary:
    """`shown` rounds an average that is in millionths."""

    def average(ratings: Sequence[float]) -> float | None:
        return shown(sum(round(rating * MICRO) for rating in ratings) // len(ratings)) if ratings else None

    fields, by_genre = view.fields(), defaultdict(list)
    for vote in votes:
        for genre in movie.genres if (movie := fields.get(vote.movie_id)) else ():
            by_genre[genre].append(vote.rating)
    genres = [GenreSummary(genre, len(own), average(own)) for genre, own in sorted(by_genre.items())]
    counts = Counter(ratings := [vote.rating for vote in votes])
    histogram = {str(rating): counts[rating] for rating in view.generation.scale.ratings}
    genres.sort(key=lambda genre: -genre.count)
    standing = view.standing(user_id)
    return UserSummary(len(votes), average(ratings), histogram, genres, standing.is_banned, standing.profile())
