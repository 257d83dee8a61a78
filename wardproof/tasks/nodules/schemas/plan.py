"""`plan.yaml` for nodule detectors."""

from typing import Annotated, get_args

from pydantic import AfterValidator, Field

from wardproof.schemas.ct.findings import MatchingRule, SetAside
from wardproof.schemas.metrics import metric_names
from wardproof.schemas.plan import AnyCriterion, AnyPlan, known_metric
from wardproof.tasks.nodules.schemas.metrics import DetectionMetrics, Performance


def _known_nodule_metric(name: str) -> str:
    return known_metric(name, list(metric_names(Performance)))


class NoduleCriterion(AnyCriterion):
    """An acceptance criterion on one of a detector's metrics."""

    metric: Annotated[str, AfterValidator(_known_nodule_metric)]

    by_group = DetectionMetrics


class NodulePlan(AnyPlan):
    """The acceptance criteria, the matching rule, and the findings that count neither way."""

    criteria: tuple[NoduleCriterion, ...] = Field((), max_length=50)
    rule: MatchingRule = "overlap"
    not_counted: tuple[SetAside, ...] | None = Field(None, description="Left out, the rule's own.")

    @property
    def ignored(self) -> tuple[SetAside, ...]:
        """The kinds of finding on which a mark counts neither way."""
        if self.not_counted is not None:
            return self.not_counted
        return get_args(SetAside) if self.rule == "luna16" else ("calcified",)
