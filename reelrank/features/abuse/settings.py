"""The settings of attack and feedback-loop detection."""

from pydantic import BaseModel, Field


class DetectionSettings(BaseModel):
    attack_min_accounts: int = Field(12, ge=5, le=1_000_000, description="The fewest accounts in an attack.")
    attack_watch_events: int = Field(100_000, ge=0, le=10_000_000, description="Recent events the stream checks.")
    loop_days: int = Field(56, ge=6, le=366, description="Days of impressions that are searched for feedback loops.")
    loop_narrowing: float = Field(0.4, gt=0, lt=1, description="The fall in lists' variety that counts as narrowing.")
