"""What all query strings have in common."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Annotated, get_origin

from flask import request
from pydantic import BaseModel, BeforeValidator, Field, model_validator

from reelrank.domain.errors import InvalidValue
from reelrank.domain.titles import MAX_TITLE_LENGTH

MAX_LIMIT = 1000
ANY_CASE = BeforeValidator(lambda text: text.lower())

Limit = Annotated[int, Field(ge=1, le=MAX_LIMIT)]
Year = Annotated[int, Field(ge=0, le=9999)]
Text = Annotated[str, Field(max_length=MAX_TITLE_LENGTH)]


class Parameters(BaseModel):
    """A field that is a list may be given several times."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, str]) -> dict[str, str | list[str]]:
        """A form sends the fields that were left empty, too. `given` has only the first value of each."""
        lists = {name: [*filter(str.strip, request.args.getlist(name))] for name in given if _repeatable(cls).get(name)}
        return {name: value for name, value in given.items() if value.strip()} | lists

    @classmethod
    def refuse_others(cls, *also_known: str) -> None:
        """A parameter that is passed over gives an answer that looks filtered, and is not."""
        given, repeatable = request.args, _repeatable(cls, *also_known)
        refuse_unknown(given, repeatable)
        for name, values in given.lists():
            if len(values) > 1 and not repeatable.get(name, True):
                raise InvalidValue(name, "may be given only once")


@cache
def _repeatable(kind: type[Parameters], *also_known: str) -> dict[str, bool]:
    own = {name: get_origin(field.annotation) is list for name, field in kind.model_fields.items()}
    return own | dict.fromkeys(also_known, False)


def listed_ids(name: str, values: Iterable[str]) -> list[str]:
    """Of a parameter that separates them by commas, and may be repeated."""
    movie_ids = [movie_id for value in values for movie_id in map(str.strip, value.split(",")) if movie_id]
    if len(movie_ids) > MAX_LIMIT:
        raise InvalidValue(name, f"may list at most {MAX_LIMIT} movies")
    return movie_ids


def refuse_unknown(names: Iterable[str], known: Collection[str]) -> None:
    """One that begins with `_` is the caller's own, such as a number that defeats a cache."""
    for name in names:
        if name not in known and not name.startswith("_"):
            raise InvalidValue(repr(name[:100]), f"is unknown: this route takes {', '.join(known) or 'no parameters'}")
