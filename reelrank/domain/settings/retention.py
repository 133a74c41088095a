"""How long things are kept. docs/operations.md describes each."""

from typing import Annotated

from pydantic import BaseModel, Field

_Days = Annotated[float, Field(ge=0, le=36_500)]


class RetentionSettings(BaseModel):
    keep_log_days: _Days = 7
    keep_served_days: _Days = 90
    keep_quarantine_days: _Days = 90
    keep_dropped_days: _Days = 30
    keep_runs_days: _Days = 365
    keep_exports: int = Field(7, ge=1)
    keep_models: int = Field(5, ge=1)
    keep_checkpoints: int = Field(2, ge=1, le=1000)
