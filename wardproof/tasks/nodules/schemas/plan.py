"""`plan.yaml` for nodule detectors."""

from typing import Annotated, get_args

from pydantic import AfterValidator, Field

from wardproof.schemas.ct.findings import MatchingRule, SetAside
from wardproof.schemas.metrics import metric_names
from wardproof.schemas.plan import AnyCriterion, AnyPlan, known_metric
from wardproof.tasks.nodules.schemas.metrics import DetectionMetrics, Performance


class NoduleCriterion(AnyCriterion):
    metric: Annotated[str, AfterValidator(lambda x: known_metric(x, [*metric_names(Performance)]))]

    by_group = DetectionMetrics


class NodulePlan(AnyPlan):
    criteria: tuple[NoduleCriterion, ...] = Field((), max_length=50)
    rule: MatchingRule = "overlap"
    not_counted: tuple[SetAside, ...] | None = Field(None, description="Left out, the rule's own.")

    @property
    def ignored(self) -> tuple[SetAside, ...]:
        """The kinds of finding on which a mark counts neither way."""
        if self.not_counted is not None:
            return self.not_counted
        return get_args(SetAside) if self.rule == "luna16" else ("calcified",)
