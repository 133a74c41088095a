"""Lists as JSON and as plain text."""

from typing import Annotated

import msgspec
from apiflask import APIBlueprint
from flask import Response
from msgspec import Meta

from reelrank.domain.errors import InvalidValue
from reelrank.domain.ids import clean_movie_id, clean_user_id
from reelrank.domain.movies import MAX_NAMES
from reelrank.domain.times import now_ms, parse_timestamp
from reelrank.domain.titles import MAX_TITLE_LENGTH
from reelrank.domain.votes import vote_version
from reelrank.features.recommend.lists.recommender import Recommendations
from reelrank.features.recommend.routes.serving import LIST_LENGTH, Ground, ListFilters, grounds, lists
from reelrank.serving.catalogue.filter import all_of, parse_filter
from reelrank.serving.queries import LiveView
from reelrank.webapp.api.bodies import MAX_ITEMS, converted, read_object
from reelrank.webapp.auth.access import limit_api_read, needs
from reelrank.webapp.backend import live_view
from reelrank.webapp.movies import find_movie
from reelrank.webapp.request.languages import shown_title
from reelrank.webapp.request.parameters import MAX_LIMIT, Limit, refuse_unknown
from reelrank.webapp.response.json_answers import documented, json_response

blueprint = APIBlueprint("recommendations", __name__)

_Text = Annotated[str, Meta(max_length=MAX_TITLE_LENGTH)]
_Texts = _Text | Annotated[list[_Text], Meta(max_length=MAX_NAMES)]
_Year = Annotated[int, Meta(ge=0, le=9999)]


class Reason(msgspec.Struct, gc=False):
    """A movie that the user liked or watched."""

    movie_id: str
    title: str


class Recommended(msgspec.Struct, gc=False):
    """`why` is `liked` if `because` names a movie. Otherwise it says what others make of this one, if anything."""

    movie_id: str
    title: str
    score: float
    because: list[Reason]
    why: Ground


class RecommendedList(msgspec.Struct, gc=False):
    """`model` is the label of the version that made it. Scores compare only within one list."""

    model: str
    results: list[Recommended]


class SessionRating(msgspec.Struct, gc=False):
    """`timestamp` is epoch seconds or ISO 8601, and now if left out."""

    movie_id: str | int
    rating: float
    timestamp: str | float | None = None


class Session(msgspec.Struct):
    """The other fields are the query's parameters again. Names and a filter add to the query's. The rest replace."""

    ratings: Annotated[list[SessionRating], Meta(max_length=MAX_ITEMS)]
    n: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] | None = None
    genre: _Texts | None = None
    year: _Year | None = None
    year_from: _Year | None = None
    year_to: _Year | None = None
    tag: _Texts | None = None
    person: _Texts | None = None
    min_votes: Annotated[int, Meta(ge=0, le=10**12)] | None = None
    type: _Text | None = None
    filter: str | None = None


class ListParameters(ListFilters):
    n: Limit = LIST_LENGTH


@blueprint.get("/recommend/<id:user_id>")
@blueprint.doc(hide=True)  # /openapi.json describes the JSON routes
@needs("read")
def get_recommended_ids(user_id: str) -> Response:
    """Twenty movie ids for a user, best first."""
    picks = lists().serve(clean_user_id(user_id)).picks
    return Response(",".join([pick.movie_id for pick in picks]), content_type="text/plain; charset=utf-8")


@blueprint.get("/api/users/<id:user_id>/recommendations")
@blueprint.input(ListParameters, location="query", arg_name="asked")
@documented(blueprint, RecommendedList, access="read")
def get_recommendations(user_id: str, asked: ListParameters) -> Response:
    """Movies that a user has not seen, best first, with reasons."""
    return _listed(lists().serve(clean_user_id(user_id), asked.n, asked.wanted(), with_reasons=True))


@blueprint.post("/api/recommendations")
@blueprint.input(ListParameters, location="query", arg_name="asked")
@documented(blueprint, RecommendedList, takes=Session)
def recommend_for_session(asked: ListParameters) -> Response:
    """The list of someone with just these ratings. Nothing is stored."""
    limit_api_read("lists")
    refuse_unknown(body := read_object(), Session.__struct_fields__)
    session = converted(body, Session)
    for name in ListParameters.model_fields.keys() & body.keys() - {"filter"}:
        if (given := getattr(session, name)) is not None and isinstance(own := getattr(asked, name), list):
            own.extend(filter(str.strip, [given] if isinstance(given, str) else given))
        elif given is not None:
            setattr(asked, name, given)
    wanted = all_of(asked.wanted(), parse_filter(session.filter or ""))
    votes = session_versions(live_view(), session.ratings)
    return _listed(lists().recommender.recommend(votes, asked.n, wanted, with_reasons=True))


@blueprint.get("/api/movies/<id:movie_id>/similar")
@blueprint.input(ListParameters, location="query", arg_name="asked")
@documented(blueprint, RecommendedList)
def get_similar_movies(movie_id: str, asked: ListParameters) -> Response:
    """The movies that are most like this one."""
    movie = find_movie(view := live_view(), movie_id).movie
    return _listed(lists().recommender.similar(view, movie.movie_id, asked.n, asked.wanted()), "similar")


def session_versions(view: LiveView, ratings: list[SessionRating]) -> dict[str, int]:
    """As the store would hold them: the latest for each movie, and a merged movie's under the one that it went into."""
    scale, aliases, now, versions = view.generation.scale, view.tables.aliases, now_ms(), dict[str, int]()
    for index, rated in enumerate(ratings):
        try:
            movie_id = clean_movie_id(rated.movie_id)
            time_ms = now if rated.timestamp is None else parse_timestamp(rated.timestamp)
            version = vote_version(min(max(time_ms, 0), now), scale.steps(rated.rating))
        except InvalidValue as error:
            raise InvalidValue(f"ratings[{index}].{error.field}", error.problem) from None
        movie_id = aliases.get(movie_id, movie_id)
        versions[movie_id] = max(version, versions.get(movie_id, 0))
    return versions


def _listed(made: Recommendations, ground: Ground | None = None) -> Response:
    def title(movie_id: str) -> str:
        return shown_title(made.catalogue.movie(movie_id))

    whys = [ground] * len(made.picks) if ground else grounds(made)
    results = [
        Recommended(movie_id, title(movie_id), round(score, 6), [Reason(liked, title(liked)) for liked in because], why)
        for (movie_id, score, because), why in zip(made.picks, whys, strict=True)
    ]
    return json_response(RecommendedList(made.model, results))
