"""Movies by id and by title, genres, and their rankings."""

from functools import partial

from apiflask import APIBlueprint
from flask import Response, request
from msgspec import Raw
from pydantic import Field

from reelrank.domain.errors import InvalidValue
from reelrank.domain.profiles import field_name
from reelrank.serving.queries import LiveView
from reelrank.webapp.backend import live_view
from reelrank.webapp.movies import (
    MovieDetails,
    MovieFilters,
    Ranked,
    RankingParameters,
    ScoreFigures,
    SegmentFigures,
    breakdown,
    details,
    find_movie,
    ranked,
    remembered_ranking,
    score_figures,
)
from reelrank.webapp.request.parameters import Limit, Parameters, Text, listed_ids
from reelrank.webapp.response.json_answers import PagedResults, Results, documented, encode_json, json_response

movies_api = APIBlueprint("movies", __name__, url_prefix="/api")
rankings_api = APIBlueprint("rankings", __name__, url_prefix="/api")

segments_api = APIBlueprint("segments", __name__, url_prefix="/api")


class MovieSearch(MovieFilters):
    q: Text = Field("", description="A title, or the start of one. It may end in a year.")
    ids: list[str] = Field([], description="Movie ids, separated by commas. Unknown ones are left out.")
    limit: Limit = Field(20, description="The most matches to give for `q`.")


class RankingPage(PagedResults[Ranked]):
    """`total` is how many movies the whole ranking has."""

    total: int


@movies_api.get("/movies/<id:movie_id>")
@documented(movies_api, MovieDetails)
def get_movie(movie_id: str) -> Response:
    """One movie and its votes. A merged id gives the movie that it went into."""
    view = live_view()
    return json_response(details(view, find_movie(view, movie_id)))


@movies_api.get("/movies/<id:movie_id>/score")
@documented(movies_api, ScoreFigures)
def get_score(movie_id: str) -> Response:
    """How a movie's weighted score is worked out, and the rank that it gives."""
    view = live_view()
    return json_response(score_figures(view, find_movie(view, movie_id)))


@movies_api.get("/movies")
@movies_api.input(MovieSearch, location="query", arg_name="asked")
@documented(movies_api, Results[MovieDetails])
def find_movies(asked: MovieSearch) -> Response:
    """Movies by title, best match first, or by id."""
    if (asked.q and asked.ids) or not ("q" in request.args or "ids" in request.args):
        raise InvalidValue("q or ids", "is required, and not both")
    movie_ids, view, wanted = listed_ids("ids", asked.ids), live_view(), asked.wanted()
    found = view.search(asked.q, asked.limit, wanted) if asked.q else view.passing(view.movies(movie_ids), wanted)
    return json_response(Results([details(view, rated) for rated in found]))


@rankings_api.get("/genres")
@documented(rankings_api, Results[str])
def get_genres() -> Response:
    """The catalogue's genres."""
    return json_response(Results(live_view().fields().genres))


@rankings_api.get("/rankings")
@rankings_api.input(RankingParameters, location="query", arg_name="asked")
@documented(rankings_api, RankingPage, errors=[410])
def get_rankings(asked: RankingParameters) -> Response:
    """Movies in order of their score, their votes, their rise or their release."""
    make = partial(_ranking_page, view := live_view(), asked)
    return json_response(make() if asked.cursor else remembered_ranking(view, make, len))  # a cursor can expire


def _ranking_page(view: LiveView, asked: RankingParameters) -> Raw:
    query, previous_ranks = asked.query(view.fields()), None
    entries, following, total = view.rankings(query, asked.limit, asked.cursor, asked.page)
    if asked.compare_days:
        movie_ids = [entry.movie.movie_id for entry in entries]
        previous_ranks = view.earlier_ranking(query, asked.compare_days).ranks_of(movie_ids)
    return Raw(encode_json(RankingPage([ranked(entry, previous_ranks) for entry in entries], following, total)))


class By(Parameters):
    by: Text = Field("", description="Required. A field of the setting `segments`, such as `country`.")


@segments_api.get("/movies/<id:movie_id>/breakdown")
@segments_api.input(By, location="query", arg_name="asked")
@documented(segments_api, Results[SegmentFigures])
def get_breakdown(movie_id: str, asked: By) -> Response:
    """A movie's votes in each segment that has enough of them."""
    view = live_view()
    return json_response(Results(breakdown(view, find_movie(view, movie_id).movie.movie_id, field_name(asked.by))))
