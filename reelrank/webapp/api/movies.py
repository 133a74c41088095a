"""Movies by id and by title."""

from apiflask import APIBlueprint
from flask import Response, request
from pydantic import Field

from reelrank.domain.errors import InvalidValue
from reelrank.webapp.backend import live_view
from reelrank.webapp.movies import MovieDetails, details, find_movie
from reelrank.webapp.parameters import MAX_LIMIT, Limit, Parameters, Text
from reelrank.webapp.responses import Results, documented, json_response

blueprint = APIBlueprint("movies", __name__, url_prefix="/api")


class MovieSearch(Parameters):
    q: Text = Field("", description="A title, or the start of one. It may end in a year.")
    ids: str = Field("", description="Movie ids, separated by commas. Unknown ones are left out.")
    limit: Limit = Field(20, description="The most matches to give for `q`.")


@blueprint.get("/movies/<id:movie_id>")
@documented(blueprint, MovieDetails, errors=[404, 503])
def get_movie(movie_id: str) -> Response:
    """One movie and its votes."""
    view = live_view()
    return json_response(details(view, find_movie(view, movie_id)))


@blueprint.get("/movies")
@blueprint.input(MovieSearch, location="query", arg_name="asked")
@documented(blueprint, Results[MovieDetails], errors=[503])
def find_movies(asked: MovieSearch) -> Response:
    """Movies by title, best match first, or by id."""
    if (asked.q and asked.ids) or not ("q" in request.args or "ids" in request.args):
        raise InvalidValue("q or ids", "is required, and not both")
    movie_ids = [movie_id.strip() for listed in request.args.getlist("ids") for movie_id in listed.split(",")]
    if len(movie_ids) > MAX_LIMIT:
        raise InvalidValue("ids", f"may list at most {MAX_LIMIT} movies")
    view = live_view()
    found = view.search(asked.q, asked.limit) if asked.q else view.movies(movie_ids)
    return json_response(Results([details(view, rated) for rated in found]))
