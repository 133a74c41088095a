"""A user's recommendations, and a movie's lookalikes."""

import msgspec
from apiflask import APIBlueprint
from flask import Response

from reelrank.domain.ids import clean_user_id
from reelrank.features.recommend.recommender import Recommendations
from reelrank.features.recommend.routes.lists import LIST_LENGTH, FilterParameters, lists
from reelrank.webapp.access import require_api_access
from reelrank.webapp.backend import live_view
from reelrank.webapp.movies import find_movie
from reelrank.webapp.parameters import Limit, Parameters
from reelrank.webapp.responses import documented, json_response

blueprint = APIBlueprint("recommendations", __name__)


class Reason(msgspec.Struct, gc=False):
    """A movie that the user liked or watched."""

    movie_id: str
    title: str


class Recommended(msgspec.Struct, gc=False):
    movie_id: str
    title: str
    score: float
    because: list[Reason]


class RecommendedList(msgspec.Struct, gc=False):
    """`model` is the label of the version that made it. Scores compare only within one list."""

    model: str
    results: list[Recommended]


class Length(Parameters):
    n: Limit = LIST_LENGTH


class ListParameters(Length, FilterParameters):
    pass


@blueprint.get("/recommend/<id:user_id>")
@blueprint.doc(hide=True)  # /openapi.json describes the JSON routes
def get_recommended_ids(user_id: str) -> Response:
    """Twenty movie ids for a user, best first."""
    require_api_access()
    picks = lists().serve(clean_user_id(user_id)).picks
    return Response(",".join([pick.movie_id for pick in picks]), content_type="text/plain; charset=utf-8")


@blueprint.get("/api/users/<id:user_id>/recommendations")
@blueprint.input(ListParameters, location="query", arg_name="asked")
@documented(blueprint, RecommendedList, keyed=True, errors=[403, 503])
def get_recommendations(user_id: str, asked: ListParameters) -> Response:
    """Movies that a user has not seen, best first, with reasons."""
    require_api_access()
    return _listed(lists().serve(clean_user_id(user_id), asked.n, asked.filter(), with_reasons=True))


@blueprint.get("/api/movies/<id:movie_id>/similar")
@blueprint.input(Length, location="query", arg_name="asked")
@documented(blueprint, RecommendedList, errors=[404, 503])
def get_similar_movies(movie_id: str, asked: Length) -> Response:
    """The movies that are most like this one."""
    view = live_view()
    return _listed(lists().recommender.similar(view, find_movie(view, movie_id).movie, asked.n))


def _listed(made: Recommendations) -> Response:
    title = made.catalogue.title
    results = [
        Recommended(movie_id, title(movie_id), round(score, 6), [Reason(liked, title(liked)) for liked in because])
        for movie_id, score, because in made.picks
    ]
    return json_response(RecommendedList(made.model, results))
