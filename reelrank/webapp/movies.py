"""Movies and rankings, as both the JSON routes and the pages ask for them and show them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Annotated, Literal, TypeVar

import msgspec
from flask import g, request
from msgspec.structs import replace
from pydantic import Field
from werkzeug.exceptions import NotFound

from reelrank.domain.attributes import Attribute
from reelrank.domain.errors import InvalidValue
from reelrank.domain.movies import MAX_NAMES, Tag
from reelrank.domain.profiles import field_name
from reelrank.domain.scale import MICRO, Scale
from reelrank.domain.scores import displayed, scores_of
from reelrank.domain.standing import Segment
from reelrank.serving.catalogue.filter import Filter, all_of, parse_filter, shorthand
from reelrank.serving.catalogue.memory_ranking import Entry, Order, RankingQuery, tomorrow
from reelrank.serving.catalogue.movie_fields import MovieFields
from reelrank.serving.catalogue.movie_table import RatedMovie
from reelrank.serving.queries import LeftOut, LiveView
from reelrank.serving.schema.movie_rows import ALL_GENRES
from reelrank.serving.schema.timelines import RECENT_DAYS
from reelrank.webapp.request.languages import shown_title
from reelrank.webapp.request.parameters import ANY_CASE, Limit, Parameters, Text, Year

T = TypeVar("T")
Days = Annotated[int, Field(ge=1, le=RECENT_DAYS)]
Names = Annotated[list[Text], Field(default_factory=list, max_length=MAX_NAMES)]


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
    type: str
    original_title: str | None
    titles: dict[str, str]
    attributes: dict[str, Attribute]
    hidden: bool
    count: int
    average: float | None
    histogram: dict[str, int]


class Ranked(msgspec.Struct, frozen=True, gc=False):
    """`score` is what the ranking is ordered by. With `days`, the figures are those of the votes of those days.

    `previous_rank` comes with `compare_days`, and is null for a new entry.
    """

    rank: int
    movie_id: str
    title: str
    year: int | None
    count: int
    average: float | None
    score: float
    poster_url: str | None
    previous_rank: int | msgspec.UnsetType | None = msgspec.UNSET


class SegmentFigures(msgspec.Struct, gc=False):
    """The votes of the users whose profile has this value."""

    segment: str
    count: int
    average: float
    histogram: dict[str, int]


class ScoreFigures(msgspec.Struct, gc=False):
    """`weighted` is (count * average + prior_votes * site_average) / (count + prior_votes).

    `rank` is its place by that among the `total` of its type that have votes.
    """

    count: int
    average: float | None
    prior_votes: int
    site_average: float
    weighted: float | None
    rank: int | None
    total: int
    left_out: LeftOut


def ranked(entry: Entry, previous_ranks: Mapping[str, int] | None = None) -> Ranked:
    rank, movie, votes, average, score, _ = entry
    return Ranked(
        rank=rank,
        movie_id=movie.movie_id,
        title=shown_title(movie),
        year=movie.year,
        count=votes,
        average=None if average is None else displayed(round(average * MICRO)),
        score=displayed(round(score * MICRO)),
        poster_url=movie.poster_url,
        previous_rank=msgspec.UNSET if previous_ranks is None else previous_ranks.get(movie.movie_id),
    )


def remembered_ranking(view: LiveView, make: Callable[[], T], size_of: Callable[[T], int]) -> T:
    """What `make` gives is the same for everyone who asks at this address, in these languages, today."""
    environ = request.environ
    address = environ["SCRIPT_NAME"], environ["PATH_INFO"], environ["QUERY_STRING"]
    return view.remembered(
        (address, *g.get("languages", ()), tomorrow()), make, lambda made: len(address[2]) + size_of(made)
    )


def find_movie(view: LiveView, movie_id: str) -> RatedMovie:
    if not (found := view.movies([movie_id])):
        raise NotFound("No movie has this movie_id.")
    return found[0]


def details(view: LiveView, rated: RatedMovie) -> MovieDetails:
    movie, histogram, scores = rated
    return MovieDetails(
        movie_id=movie.movie_id,
        imdb_id=movie.imdb_id,
        title=shown_title(movie),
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
        type=movie.type,
        original_title=movie.original_title,
        titles=movie.titles,
        attributes=movie.attributes,
        hidden=movie.hidden,
        count=scores.count if scores else 0,
        average=displayed(scores.average_micro) if scores else None,
        histogram=dict(zip(_rating_labels(view.generation.scale), histogram, strict=True)),
    )


def breakdown(
    view: LiveView, movie_id: str, field: str, shown: Callable[[int], float] = displayed
) -> list[SegmentFigures]:
    """`shown` rounds an average that is in millionths."""
    scale, prior = view.generation.scale, view.generation.prior
    labels = _rating_labels(scale)
    return [
        SegmentFigures(segment, scores.count, shown(scores.average_micro), dict(zip(labels, histogram, strict=True)))
        for segment, histogram in view.breakdown(movie_id, field).items()
        if (scores := scores_of(histogram, scale, prior))
    ]


def score_figures(view: LiveView, rated: RatedMovie, shown: Callable[[int], float] = displayed) -> ScoreFigures:
    """`shown` rounds a score that is in millionths."""
    (movie, _, scores), prior = rated, view.generation.prior
    rank, total = view.place(movie)
    return ScoreFigures(
        count=scores.count if scores else 0,
        average=shown(scores.average_micro) if scores else None,
        prior_votes=prior.votes,
        site_average=shown(prior.mean_micro),
        weighted=shown(scores.weighted_micro) if scores else None,
        rank=rank if scores else None,
        total=total,
        left_out=view.left_out(movie.movie_id),
    )


@cache
def _rating_labels(scale: Scale) -> list[str]:
    return [str(rating) for rating in scale.ratings]


def unrounded(score_micro: int) -> float:
    """A page rounds its figures itself, and rounding twice could change them."""
    return score_micro / MICRO


def for_page(view: LiveView, rated: RatedMovie) -> MovieDetails:
    return replace(details(view, rated), average=unrounded(rated.scores.average_micro) if rated.scores else None)


def cards(view: LiveView, movie_ids: Sequence[str]) -> list[MovieDetails]:
    return [for_page(view, rated) for rated in view.movies(movie_ids)]


class MovieFilters(Parameters):
    genre: Names = Field(description="Only movies of all these genres.")
    year_from: Year | None = Field(None, description="Only movies of this year or later.")
    year_to: Year | None = Field(None, description="Only movies of this year or earlier.")
    tag: Names = Field(description="Only movies with all these tags.")
    person: Names = Field(description="Only movies that they all directed or acted in.")
    type: Text = Field("", description="Only this type, such as `series`.")
    filter: str = Field("", description="A SQL condition, such as `age <= 12 AND NOT genre = 'Horror'`.")

    def genres(self) -> list[str]:
        """Each once, in the letter case that was given."""
        return list(dict.fromkeys(genre for genre in self.genre if genre.strip().upper() != ALL_GENRES))

    def wanted(self) -> Filter:
        """All of them as one filter. Raises `BadFilter`."""
        others = shorthand(
            genre=self.genres(),
            tag=self.tag,
            person=self.person,
            year_from=self.year_from,
            year_to=self.year_to,
            type=self.type,
        )
        return all_of(parse_filter(self.filter), others)


class RankingParameters(MovieFilters):
    order: Annotated[Order, ANY_CASE] = "best"
    by: Annotated[Literal["weighted", "average", "votes", "trending", "newest"], ANY_CASE] = "weighted"
    days: Days | None = Field(None, description="Only the votes of so many UTC days, with today.")
    compare_days: Days | None = Field(None, description="Also each rank by the votes from before so many days.")
    segment: str = Field("", description="Only the votes of these users, such as `country:DE`.")
    min_votes: int = Field(1, ge=0)
    limit: Limit = 20
    page: int = Field(1, ge=1, le=10**6)
    cursor: str = Field("", description="It takes the place of `page`.")

    def query(self, fields: MovieFields) -> RankingQuery:
        query = RankingQuery(ALL_GENRES, self.order, self.by, self.min_votes, self.days, segment=self.voters())
        return query.filtered(self.wanted(), fields)

    def voters(self) -> Segment | None:
        field, _, value = self.segment.partition(":")
        if self.segment and not value.strip():
            raise InvalidValue("segment", "must be a field and a value, such as country:DE")
        return (field_name(field), value.strip()) if self.segment else None
