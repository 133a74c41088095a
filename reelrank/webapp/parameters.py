"""What all query strings have in common."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from reelrank.domain.titles import MAX_TITLE_LENGTH

MAX_LIMIT = 1000
ANY_CASE = BeforeValidator(lambda text: text.lower())

Limit = Annotated[int, Field(ge=1, le=MAX_LIMIT)]
Year = Annotated[int, Field(ge=0, le=9999)]
Text = Annotated[str, Field(max_length=MAX_TITLE_LENGTH)]


class Parameters(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, str]) -> dict[str, str]:
        """A form sends the fields that were left empty, too."""
        return {name: value for name, value in given.items() if value.strip()}
