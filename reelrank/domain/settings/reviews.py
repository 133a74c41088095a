"""The settings of reviews."""

from pydantic import BaseModel


class ReviewSettings(BaseModel):
    pass
