"""The settings of experiments."""

from pydantic import BaseModel


class ExperimentSettings(BaseModel):
    pass
