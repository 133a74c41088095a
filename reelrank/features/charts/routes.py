"""A movie's timeline, and what the home page's shelves ask for."""

from apiflask import APIBlueprint, APIFlask
from flask import Response, render_template

from reelrank.features.charts.periods import Chart, Month, chart, months
from reelrank.serving.catalogue.memory_ranking import Entry, RankingQuery
from reelrank.webapp.backend import live_view
from reelrank.webapp.movies import find_movie
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.response.json_answers import Results, documented, json_response

api = APIBlueprint("timelines", __name__)
pages = APIBlueprint("charts", __name__, enable_openapi=False)

_SHELF = 6


def install(app: APIFlask) -> None:
    app.register_blueprint(api)
    app.register_blueprint(pages)


@api.get("/api/movies/<segment:movie_id>/timeline")
@documented(api, Results[Month])
def get_timeline(movie_id: str) -> Response:
    """A movie's votes in each month that has any, oldest first."""
    view = live_view()
    timeline = view.timeline(find_movie(view, movie_id).movie.movie_id)
    return json_response(Results(months(timeline.months, view.generation.scale)))


@pages.get("/shelves")
def shelves() -> str:
    """The home page refreshes these alone, since its recommendations go on record each time."""
    return render_template("charts/shelves.html")


@pages.app_template_global()
def trending_movies() -> list[Entry]:
    return page_view().rankings(RankingQuery(by="trending"), _SHELF).results


@pages.app_template_global()
def newest_movies() -> list[Entry]:
    return page_view().rankings(RankingQuery(by="newest", min_votes=0), _SHELF).results


@pages.app_template_global()
def timeline_chart(movie_id: str) -> Chart | None:
    view = page_view()
    return chart(view.timeline(movie_id).months, view.generation.scale)
