"""The settings of hit rates, A/B tests and canaries. docs/experiments.md describes each."""

from pydantic import BaseModel, Field

MAX_DELTA_DAYS = 3650


class ExperimentSettings(BaseModel):
    hit_rate_delta: int = Field(3, ge=0, le=MAX_DELTA_DAYS)

    experiment_min_users: int = Field(100, ge=20)

    canary_step_requests: int = Field(100, ge=1)
    canary_max_error_rate: float = Field(0.01, ge=0, le=1)
    canary_max_fallback_rate: float = Field(0.02, ge=0, le=1)
    canary_slow_ms: float = Field(250, gt=0, le=600_000)
    canary_max_hit_rate_loss: float = Field(0.1, ge=0, le=1)
