"""What all query strings have in common."""

from collections.abc import Collection, Iterable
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
        lists = {name: [*filter(str.strip, request.args.getlist(name))] for name in given if cls._is_list(name)}
        return {name: value for name, value in given.items() if value.strip()} | lists

    @classmethod
    def refuse_others(cls, *also_known: str) -> None:
        """A parameter that is passed over gives an answer that looks filtered, and is not."""
        refuse_unknown(request.args, [*cls.model_fields, *also_known])
        for name, values in request.args.lists():
            if len(values) > 1 and name in (*cls.model_fields, *also_known) and not cls._is_list(name):
                raise InvalidValue(name, "may be given only once")

    @classmethod
    def _is_list(cls, name: str) -> bool:
        return name in cls.model_fields and get_origin(cls.model_fields[name].annotation) is list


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
