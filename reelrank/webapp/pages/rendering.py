"""Jinja, as the pages use it: with titles in the visitor's language, and without doing the same work twice."""

from collections.abc import Callable, Hashable, MutableMapping
from functools import lru_cache
from typing import Any

from flask import current_app, request, url_for
from flask.templating import Environment
from werkzeug.routing import Map

from reelrank.domain.movies import Movie
from reelrank.webapp.request.languages import shown_title

_MOST_ADDRESSES, _MOST_FRAGMENTS = 16_384, 2048
_PLAIN = {str, int, type(None)}
_WITH_HOST = {"_external", "_scheme"}


class PageEnvironment(Environment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """In any template, a site's own too, `movie.title` is in the visitor's language."""
        if attribute == "title" and isinstance(obj, Movie):
            return shown_title(obj)
        try:
            return getattr(obj, attribute)
        except AttributeError:
            return super().getattr(obj, attribute)

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """Jinja's own is a ChainMap, which each include and import would walk through."""
        return {**self.globals, **d} if d else self.globals


def address(endpoint: str, /, **values: Any) -> str:
    """`url_for`, which takes longer than drawing the link does. Each plain address is built once."""
    is_plain = _PLAIN.issuperset(map(type, values.values())) and _WITH_HOST.isdisjoint(values)
    if endpoint[0] == "." or not is_plain:
        return url_for(endpoint, **values)
    return _address(current_app.url_map, request.script_root, endpoint, **values)


def remembered(macro: Callable[..., str], *arguments: Hashable) -> str:
    """For an imported macro that reads nothing but these arguments, and so can never be out of date."""
    return _fragment(macro, request.script_root, *arguments)


@lru_cache(_MOST_ADDRESSES)
def _address(_routes: Map, _script_root: str, endpoint: str, /, **values: Any) -> str:
    return url_for(endpoint, **values)


@lru_cache(_MOST_FRAGMENTS, typed=True)
def _fragment(macro: Callable[..., str], _script_root: str, *arguments: Hashable) -> str:
    return macro(*arguments)
