"""Which of a movie's titles a request gets: by its `lang`, or on a page by the browser's languages."""

from flask import Flask, g, request

from reelrank.domain.errors import InvalidValue
from reelrank.domain.languages import LANGUAGE_RULE, language_tag, with_fallbacks
from reelrank.domain.movies import Movie
from reelrank.webapp.request.routing import is_json_path

MAX_LANGUAGES = 10  # of a request


def install(app: Flask, catalogue_language: str) -> None:
    @app.before_request
    def choose_languages() -> None:
        named = request.args.get("lang", "").strip() if request.query_string else ""
        tags = [language_tag(text.strip()) for text in named.split(",")] if named else []
        if not is_json_path(app, request.path):
            tags = list(filter(None, [*tags, *(language_tag(text) for text, q in request.accept_languages if q)]))
        elif None in tags and request.path.startswith("/api/"):
            raise InvalidValue("lang", LANGUAGE_RULE)
        if tags:
            g.languages = with_fallbacks([tag for tag in tags[:MAX_LANGUAGES] if tag], catalogue_language)


def shown_title(movie: Movie) -> str:
    if titles := movie.titles:
        return next((titles[language] for language in g.get("languages", ()) if language in titles), movie.title)
    return movie.title


def show_main_titles() -> None:
    """For the rest of this request."""
    g.languages = ()
