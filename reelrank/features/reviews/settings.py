"""The settings of reviews. docs/reviews.md describes each."""

from typing import Annotated

from pydantic import BaseModel, Field, field_validator
from pydantic_settings import NoDecode

_Origin = Annotated[str, Field(pattern=r"^(\*|https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?)$")]


class ReviewSettings(BaseModel):
    review_origins: Annotated[list[_Origin], NoDecode] = []
    review_writes_need_key: bool = False

    @field_validator("review_origins", mode="before")
    @classmethod
    def _as_browsers_send_them(cls, value: object) -> object:
        origins = value.replace(",", " ").split() if isinstance(value, str) else value
        return [str(origin).lower().rstrip("/") for origin in origins] if isinstance(origins, list) else origins
