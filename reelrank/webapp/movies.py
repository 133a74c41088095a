"""Movies and rankings, as both the JSON routes and the pages ask for them and show them."""

from functools import cache
from typing import Annotated

import msgspec
from pydantic import Field
from werkzeug.exceptions import NotFound

from reelrank.domain.movies import Tag
from reelrank.domain.scale import Scale
from reelrank.serving.cursors import Page
from reelrank.serving.generation import RankBy
from reelrank.serving.queries import LiveView, RatedMovie
from reelrank.serving.rankings import Order, RankingQuery
from reelrank.serving.rows import ALL_GENRES, RankedMovie, displayed
from reelrank.webapp.parameters import ANY_CASE, Limit, Parameters, Text


class MovieDetails(msgspec.Struct, gc=False):
    """`histogram` has the number of votes for every rating of the scale, lowest first."""

    movie_id: str
    imdb_id: str | None
    title: str
    year: int | None
    genres: list[str]
    overview: str | None
    runtime: int | None
    tmdb_id: str | None
    release_date: str | None
    poster_url: str | None
    directors: list[str]
    cast: list[str]
    tags: list[Tag]
    hidden: bool
    count: int
    average: float | None
    histogram: dict[str, int]


def find_movie(view: LiveView, movie_id: str) -> RatedMovie:
    if not (found := view.movies([movie_id])):
        raise NotFound("No movie has this movie_id.")
    return found[0]


def details(view: LiveView, rated: RatedMovie) -> MovieDetails:
    movie, histogram, scores = rated
    return MovieDetails(
        movie_id=movie.movie_id,
        imdb_id=movie.imdb_id,
        title=movie.title,
        year=movie.year,
        genres=movie.genres,
        overview=movie.overview,
        runtime=movie.runtime,
        tmdb_id=movie.tmdb_id,
        release_date=movie.release_date,
        poster_url=movie.poster_url,
        directors=movie.directors,
        cast=movie.cast,
        tags=movie.all_tags(),
        hidden=movie.hidden,
        count=scores.count if scores else 0,
        average=displayed(scores.average_micro) if scores else None,
        histogram=dict(zip(_rating_labels(view.generation.scale), histogram, strict=True)),
    )


@cache
def _rating_labels(scale: Scale) -> list[str]:
    return [str(rating) for rating in scale.ratings]


class RankingParameters(Parameters):
    genre: Text = Field(ALL_GENRES, description="In any letter case. An unknown genre has no results.")
    order: Annotated[Order, ANY_CASE] = "best"
    by: Annotated[RankBy, ANY_CASE] = "weighted"
    min_votes: int = Field(1, ge=0)
    limit: Limit = 20
    cursor: str = ""


def ranking_page(view: LiveView, asked: RankingParameters) -> Page[RankedMovie]:
    query = RankingQuery(view.find_genre(asked.genre) or asked.genre, asked.order, asked.by, asked.min_votes)
    return view.rankings(query, asked.limit, asked.cursor)
