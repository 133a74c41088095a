"""The settings of reviews."""

from typing import Annotated

from pydantic import BaseModel, Field, field_validator
from pydantic_settings import NoDecode

_Origin = Annotated[str, Field(pattern=r"^(\*|https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?)$")]


class ReviewSettings(BaseModel):
    review_origins: Annotated[list[_Origin], NoDecode] = Field([], description="Web sites that may call `/reviews`.")
    review_writes_need_key: bool = Field(False, description="Whether writing a review needs the API key.")

    @field_validator("review_origins", mode="before")
    @classmethod
    def _as_browsers_send_them(cls, value: object) -> object:
        origins = value.replace(",", " ").split() if isinstance(value, str) else value
        return [str(origin).lower().rstrip("/") for origin in origins] if isinstance(origins, list) else origins
