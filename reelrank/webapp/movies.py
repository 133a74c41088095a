"""A movie, as both the JSON routes and the pages show it."""

from functools import cache

import msgspec
from werkzeug.exceptions import NotFound

from reelrank.domain.scale import Scale
from reelrank.serving.queries import LiveView, RatedMovie
from reelrank.serving.rows import displayed


class MovieDetails(msgspec.Struct, gc=False):
    """`histogram` has the number of votes for every rating of the scale, lowest first."""

    movie_id: str
    imdb_id: str | None
    title: str
    year: int | None
    genres: list[str]
    overview: str | None
    runtime: int | None
    count: int
    average: float | None
    histogram: dict[str, int]


def find_movie(view: LiveView, movie_id: str) -> RatedMovie:
    if not (found := view.movies([movie_id])):
        raise NotFound("No movie has this movie_id.")
    return found[0]


def details(view: LiveView, rated: RatedMovie) -> MovieDetails:
    movie, histogram, standing = rated
    return MovieDetails(
        movie_id=movie.movie_id,
        imdb_id=movie.imdb_id,
        title=movie.title,
        year=movie.year,
        genres=movie.genres,
        overview=movie.overview,
        runtime=movie.runtime,
        count=standing.count if standing else 0,
        average=displayed(standing.average_micro) if standing else None,
        histogram=dict(zip(_rating_labels(view.generation.scale), histogram, strict=True)),
    )


@cache
def _rating_labels(scale: Scale) -> list[str]:
    return [str(rating) for rating in scale.ratings]
