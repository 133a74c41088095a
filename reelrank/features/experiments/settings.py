"""The settings of hit rates, A/B tests and canaries."""

from pydantic import BaseModel, Field

MAX_DELTA_DAYS = 3650


class ExperimentSettings(BaseModel):
    hit_rate_delta: int = Field(3, ge=0, le=MAX_DELTA_DAYS, description="Days in which a watch is a hit.")

    experiment_min_users: int = Field(100, ge=20, description="Judged users that each arm needs for a result.")

    canary_step_requests: int = Field(100, ge=1, description="Requests that a canary must answer at each step.")
    canary_max_error_rate: float = Field(0.01, ge=0, le=1, description="Allowed error rate above the control's.")
    canary_max_fallback_rate: float = Field(0.02, ge=0, le=1, description="Allowed fallback rate above the control's.")
    canary_slow_ms: float = Field(250, gt=0, le=600_000, description="A request that takes longer counts as slow.")
    canary_max_hit_rate_loss: float = Field(0.1, ge=0, le=1, description="Allowed relative loss of hit rate.")
