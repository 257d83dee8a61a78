"""`plan.yaml` for sepsis agents."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wardproof.schemas.metrics import metric_names
from wardproof.schemas.plan import AnyCriterion, AnyPlan, known_metric, strip_hours_unit
from wardproof.tasks.agent.schemas.metrics import AgentMetrics, Baseline, Suspicion
from wardproof.tasks.risk.schemas.plan import RiskPlan, UtilityParameters


def _known_agent_metric(name: str) -> str:
    return known_metric(name, list(metric_names(AgentMetrics)))


class AgentCriterion(AnyCriterion):
    """One bound that an agent must meet, on a metric or on its difference from a baseline."""

    metric: Annotated[str, AfterValidator(_known_agent_metric)]
    over: Baseline | None = Field(None, description="Less this baseline's.")

    by_group = Suspicion

    @property
    def baseline(self) -> str | None:
        """The baseline that the metric is compared with, if any."""
        return self.over

    @model_validator(mode="after")
    def _a_grade_can_fail(self) -> Self:
        """Refuse a criterion that a grade's floor of 0 would make meaningless."""
        vacuous = self.at_least is not None and self.at_least <= 0
        if self.metric.startswith("scores.") and (self.over or vacuous):
            why = "for a difference" if self.over else "or a bound above 0"
            raise ValueError(f"a grade is never under 0; use signed_{self.metric} {why}")
        return self


class AgentPlan(AnyPlan):
    """The criteria and settings under which agents are evaluated."""

    criteria: tuple[AgentCriterion, ...] = Field((), max_length=50)
    utility: UtilityParameters = UtilityParameters()
    horizon: Annotated[int, BeforeValidator(strip_hours_unit)] = Field(
        24, ge=1, le=500, description="The hours of each stay that off-policy estimates cover."
    )

    @property
    def for_stays(self) -> RiskPlan:
        """The plan under which its suspicions are scored as alerts."""
        attributes = [criterion.in_each for criterion in self.criteria if criterion.in_each]
        subgroups = None if self.subgroups is None else (*self.subgroups, *attributes)
        return RiskPlan(
            subgroups=subgroups, utility=self.utility, resamples=self.resamples, seed=self.seed
        )
