"""Recommendations and similar movies, as routes and pages."""

import time

import msgspec
from apiflask import APIBlueprint, APIFlask
from flask import Response, current_app, render_template
from pydantic import Field
from threadpoolctl import threadpool_limits

from reelrank.domain.ids import clean_user_id
from reelrank.domain.movies import Movie
from reelrank.domain.times import now_ms
from reelrank.domain.votes import version_steps
from reelrank.feature import TrafficSplit
from reelrank.features.recommend import IMPRESSIONS
from reelrank.features.recommend.catalogue import EVERYTHING, Filter
from reelrank.features.recommend.impressions import Impression, ImpressionLog
from reelrank.features.recommend.models.classic import Popularity, Trending
from reelrank.features.recommend.parts import open_recommender, open_traffic_split
from reelrank.features.recommend.recommender import Recommendations, Recommender
from reelrank.serving.rows import ALL_GENRES
from reelrank.webapp.access import needs
from reelrank.webapp.backend import backend, live_view
from reelrank.webapp.movies import MovieDetails, cards, find_movie
from reelrank.webapp.pages.forms import read_filters
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.parameters import Limit, Parameters, Text, Year
from reelrank.webapp.responses import documented, json_response
from reelrank.webapp.routing import add_json_paths
from reelrank.webapp.visitors import current_visitor, known_visitor
from reelrank.webapp.voting import fits_stars, waiting_seconds

api = APIBlueprint("recommendations", __name__)
pages = APIBlueprint("for_you", __name__, enable_openapi=False)

LIST_LENGTH = 20
_SHELF = 6


class FilterParameters(Parameters):
    genre: Text = Field(ALL_GENRES, description="In any letter case. An unknown genre has no results.")
    year: Year | None = Field(None, description="Only movies of this year.")
    year_from: Year | None = Field(None, description="Only movies of this year or later.")
    year_to: Year | None = Field(None, description="Only movies of this year or earlier.")

    def filter(self) -> Filter:
        lowest = max((year for year in (self.year, self.year_from) if year is not None), default=None)
        highest = min((year for year in (self.year, self.year_to) if year is not None), default=None)
        return Filter(self.genre, lowest, highest)


class Lists:
    """The user's arm picks the model, and what they are given goes into the impression log."""

    def __init__(self, recommender: Recommender, impression_log: ImpressionLog, split: TrafficSplit) -> None:
        self.recommender = recommender
        self.impression_log = impression_log
        self._split = split

    def serve(
        self, user_id: str, count: int = LIST_LENGTH, wanted: Filter = EVERYTHING, *, with_reasons: bool = False
    ) -> Recommendations:
        experiment, label = self._split.arm_for(user_id) or (None, None)
        started = time.perf_counter()
        made = self.recommender.recommend(user_id, count, wanted, label=label, with_reasons=with_reasons)
        impression = Impression(
            user_id,
            now_ms(),
            made.model,
            [pick.movie_id for pick in made.picks],
            experiment=experiment,
            arm=label,
            fallback=made.failed,
            failed=made.failed,
            latency_ms=round((time.perf_counter() - started) * 1000, 3),
        )
        self.impression_log.record(impression)
        return made


def lists() -> Lists:
    found: Lists = current_app.extensions["recommendations"]
    return found


def install(app: APIFlask) -> None:
    threadpool_limits(1, "blas")  # a request's matrices are small, and the other cores have requests of their own
    runtime = backend().runtime
    impression_log = ImpressionLog(runtime.topic(IMPRESSIONS))
    app.extensions["recommendations"] = Lists(open_recommender(runtime), impression_log, open_traffic_split(runtime))
    add_json_paths(app, "/recommend/")
    app.jinja_env.globals.update(similar_movies=similar_movies, picks_for_home=picks_for_home)
    app.register_blueprint(api)
    app.register_blueprint(pages)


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


@api.get("/recommend/<id:user_id>")
@api.doc(hide=True)  # /openapi.json describes the JSON routes
@needs("read")
def get_recommended_ids(user_id: str) -> Response:
    """Twenty movie ids for a user, best first."""
    picks = lists().serve(clean_user_id(user_id)).picks
    return Response(",".join([pick.movie_id for pick in picks]), content_type="text/plain; charset=utf-8")


@api.get("/api/users/<id:user_id>/recommendations")
@api.input(ListParameters, location="query", arg_name="asked")
@documented(api, RecommendedList, access="read")
def get_recommendations(user_id: str, asked: ListParameters) -> Response:
    """Movies that a user has not seen, best first, with reasons."""
    return _listed(lists().serve(clean_user_id(user_id), asked.n, asked.filter(), with_reasons=True))


@api.get("/api/movies/<id:movie_id>/similar")
@api.input(Length, location="query", arg_name="asked")
@documented(api, RecommendedList)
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


@pages.get("/for_you")
def show() -> tuple[str, int]:
    asked, faults = read_filters(FilterParameters)
    view, visitor_id = page_view(), current_visitor()
    versions = view.versions(visitor_id, "votes").values()  # read first: a vote that counts by now is in the list too
    made = lists().serve(visitor_id, wanted=asked.filter(), with_reasons=True)
    page = render_template(
        "for_you.html",
        faults=faults,
        asked=asked,
        genre=view.find_genre(asked.genre),
        genres=view.fields().genres,
        movies=cards(view, [pick.movie_id for pick in made.picks]),
        reasons={pick.movie_id: [made.catalogue.title(liked) for liked in pick.because] for pick in made.picks},
        model=made.model,
        is_personal=made.model.rpartition("-")[0] not in ("", Popularity.name, Trending.name),
        rating_count=sum(version_steps(version) is not None for version in versions),
        waiting_seconds=waiting_seconds("sent", versions),
        scale=view.generation.scale,
        has_stars=fits_stars(view.generation.scale),
    )
    return page, 400 if faults else 200


def picks_for_home() -> list[MovieDetails]:
    """Someone who has never been given an id has no history, and nobody's list goes on record."""
    visitor_id = known_visitor()
    made = lists().serve(visitor_id, _SHELF) if visitor_id else lists().recommender.recommend("", _SHELF)
    return cards(page_view(), [pick.movie_id for pick in made.picks])


def similar_movies(movie: MovieDetails) -> list[MovieDetails]:
    view = page_view()
    made = lists().recommender.similar(view, Movie(movie.movie_id, movie.title, genres=movie.genres), _SHELF)
    return cards(view, [pick.movie_id for pick in made.picks])
