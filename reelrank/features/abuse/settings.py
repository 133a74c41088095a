"""The settings of attack and feedback-loop detection. docs/monitoring.md describes each."""

from pydantic import BaseModel, Field


class DetectionSettings(BaseModel):
    attack_min_accounts: int = Field(12, ge=5, le=1_000_000)
    attack_watch_events: int = Field(100_000, ge=0, le=10_000_000)
    loop_days: int = Field(56, ge=6, le=366)
    loop_narrowing: float = Field(0.4, gt=0, lt=1)
