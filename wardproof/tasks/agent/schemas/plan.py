"""`plan.yaml` for sepsis agents."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wardproof.schemas.metrics import metric_names
from wardproof.schemas.plan import AnyCriterion, AnyPlan, _hours, known_metric
from wardproof.tasks.agent.schemas.metrics import AgentMetrics, Baseline, Suspicion
from wardproof.tasks.risk.schemas.plan import RiskPlan, UtilityParameters


class AgentCriterion(AnyCriterion):
    metric: Annotated[str, AfterValidator(lambda x: known_metric(x, [*metric_names(AgentMetrics)]))]
    over: Baseline | None = Field(None, description="Less this baseline's.")

    by_group = Suspicion

    @property
    def baseline(self) -> str | None:
        return self.over

    @model_validator(mode="after")
    def _a_grade_can_fail(self) -> Self:
        vacuous = self.at_least is not None and self.at_least <= 0
        if self.metric.startswith("scores.") and (self.over or vacuous):
            why = "for a difference" if self.over else "or a bound above 0"
            raise ValueError(f"a grade is never under 0; use signed_{self.metric} {why}")
        return self


class AgentPlan(AnyPlan):
    criteria: tuple[AgentCriterion, ...] = Field((), max_length=50)
    utility: UtilityParameters = UtilityParameters()
    horizon: Annotated[int, BeforeValidator(_hours)] = Field(
        24, ge=1, le=500, description="The hours of each stay that off-policy estimates cover."
    )

    @property
    def for_stays(self) -> RiskPlan:
        """The plan under which its suspicions are scored as alerts."""
        asked = [x.in_each for x in self.criteria if x.in_each]
        subgroups = None if self.subgroups is None else (*self.subgroups, *asked)
        return RiskPlan(
            subgroups=subgroups, utility=self.utility, resamples=self.resamples, seed=self.seed
        )
