"""The settings of detection."""

from pydantic import BaseModel


class DetectionSettings(BaseModel):
    pass
