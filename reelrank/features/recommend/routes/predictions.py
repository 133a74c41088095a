"""Predicted ratings, as JSON and for the pages."""

from typing import Annotated

import msgspec
from apiflask import APIBlueprint
from flask import Response, request
from msgspec import Meta
from pydantic import Field

from reelrank.domain.errors import InvalidValue
from reelrank.domain.ids import clean_user_id
from reelrank.features.recommend.routes.api import SessionRating, session_versions
from reelrank.features.recommend.routes.serving import lists
from reelrank.serving.queries import LiveView
from reelrank.serving.schema.user_rows import Layers
from reelrank.webapp.api.bodies import MAX_ITEMS, converted, read_object
from reelrank.webapp.auth.access import limit_api_read
from reelrank.webapp.backend import live_view
from reelrank.webapp.movies import MovieDetails
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.pages.own_movies import own_sections
from reelrank.webapp.request.parameters import MAX_LIMIT, Parameters, listed_ids, refuse_unknown
from reelrank.webapp.response.json_answers import Results, documented, json_response

blueprint = APIBlueprint("predictions", __name__)

_RATINGS_FOR_PAGES = 3  # with fewer, a prediction says little more than the movie's average


class Prediction(msgspec.Struct, gc=False):
    """`movie_id` is as it was asked for. `rating` is within the scale, and need not be one of its steps."""

    movie_id: str
    rating: float


class PredictionRequest(msgspec.Struct):
    ratings: Annotated[list[SessionRating], Meta(max_length=MAX_ITEMS)]
    movie_ids: Annotated[list[str | int], Meta(max_length=MAX_LIMIT)]


class ChosenMovies(Parameters):
    movie_ids: list[str] = Field([], description=f"Required. Separated by commas: up to {MAX_LIMIT:,}.")


@blueprint.get("/api/users/<id:user_id>/predictions")
@blueprint.input(ChosenMovies, location="query", arg_name="asked")
@documented(blueprint, Results[Prediction], access="read")
def get_predictions(user_id: str, asked: ChosenMovies) -> Response:
    """The ratings that a user would give these movies. Unknown and hidden movies are left out."""
    if "movie_ids" not in request.args:
        raise InvalidValue("movie_ids", "is required, as in movie_ids=1,2")
    movie_ids, view = listed_ids("movie_ids", asked.movie_ids), live_view()
    return _predicted(view, view.remembered_sections(clean_user_id(user_id))["votes"], movie_ids)


@blueprint.post("/api/predictions")
@documented(blueprint, Results[Prediction], takes=PredictionRequest)
def predict_for_session() -> Response:
    """The ratings that someone with just these ratings would give these movies. Nothing is stored."""
    limit_api_read("predictions")
    refuse_unknown(body := read_object(), PredictionRequest.__struct_fields__)
    asked, view = converted(body, PredictionRequest), live_view()
    votes = Layers(live=session_versions(view, asked.ratings))
    return _predicted(view, votes, [str(movie_id).strip() for movie_id in asked.movie_ids])


@blueprint.app_template_global()
def predicted_ratings(movies: list[MovieDetails]) -> dict[str, float]:
    """The visitor's, by movie id. There are none until they have rated a few movies."""
    if not any(votes := own_sections()["votes"]):
        return {}
    return lists().recommender.predict(page_view(), votes, [movie.movie_id for movie in movies], _RATINGS_FOR_PAGES)


def _predicted(view: LiveView, votes: Layers, movie_ids: list[str]) -> Response:
    ratings = lists().recommender.predict(view, votes, movie_ids)
    return json_response(Results(list(map(Prediction, ratings, ratings.values()))))
