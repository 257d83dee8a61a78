"""`plan.yaml`: the hospital's choices about how runs are scored."""

from typing import Self

from pydantic import Field, model_validator

from wardproof.schemas.base import Model, Name

MAX_RESAMPLES = 100_000


class UtilityParameters(Model):
    """The challenge's utility function. Times are hours from onset."""

    dt_early: float = Field(-12, description="An alert starts to earn credit.")
    dt_optimal: float = Field(-6, description="An alert earns most; silence starts to cost.")
    dt_late: float = Field(3, description="An alert earns nothing more; silence costs most.")
    max_u_tp: float = Field(1, gt=0, description="Credit for an alert at dt_optimal.")
    min_u_fn: float = Field(-2, le=0, description="Cost of silence at dt_late.")
    u_fp: float = Field(-0.05, le=0, description="Cost of each hour of false alert.")
    u_tn: float = Field(0, ge=0, description="Credit for a silent hour in a never-septic stay.")

    @model_validator(mode="after")
    def _times_rise(self) -> Self:
        if not self.dt_early < self.dt_optimal < self.dt_late:
            raise ValueError("dt_early, dt_optimal and dt_late must rise in that order")
        return self


class Plan(Model):
    """Everything that decides the figures, other than the runs themselves."""

    labels: Name | None = None
    utility: UtilityParameters = UtilityParameters()
    resamples: int = Field(1000, ge=0, le=MAX_RESAMPLES)
    seed: int = Field(0, ge=0)
