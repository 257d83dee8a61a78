"""The task's metrics, plan, evaluation and standard result."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from wardproof.schemas.base import Model
from wardproof.schemas.declarations import Metric
from wardproof.schemas.evaluation import (
    AnyEvaluation,
    AnyLabelSummary,
    AnyModelEvaluation,
    Comparison,
    ShareableGroups,
)
from wardproof.schemas.metric_catalogue import declares_metrics
from wardproof.schemas.metrics import CellPatients, Estimate, metric_names
from wardproof.schemas.plan import AnyCriterion, AnyPlan, known_metric


@declares_metrics
class LongStayMetrics(Model):
    long_stay_auroc: Annotated[Estimate, Metric("AUROC", style="decimal", rests_on="labels")]


def known_long_stay_metric(metric: str) -> str:
    return known_metric(metric, list(metric_names(LongStayMetrics)))


class LongStayCriterion(AnyCriterion):
    metric: Annotated[str, AfterValidator(known_long_stay_metric)]

    by_group = Model  # no metric is worked out for subgroups


class LongStayPlan(AnyPlan):
    criteria: tuple[LongStayCriterion, ...] = ()


class LongStayModel(AnyModelEvaluation[LongStayCriterion], LongStayMetrics):
    unit = "stay"


class LongStayCohort(Model):
    name: str
    hash: str
    synthetic: bool
    stays: int
    groups: dict[str, dict[str, "LongStayCohort"]] = {}
    shareable_groups: ShareableGroups = None
    cell_patients: CellPatients  # those with a long stay, and those with a short one


class LongStayEvaluation(AnyEvaluation):
    cohort: LongStayCohort
    labels: AnyLabelSummary
    plan: LongStayPlan
    vendors: dict[str, LongStayModel]
    baselines: dict[str, LongStayModel] = {}
    comparisons: list[Comparison] = []

    failure_rule = "One that leaves over {limit} of stays unscored fails."
    terminal_metrics = ("long_stay_auroc",)


class StayRisk(Model):
    stay_id: str
    risk: list[float]  # empty if the model did not score the stay


class LongStayResults(Model):
    format: Literal[1] = 1
    task: Literal["long_stay"] = "long_stay"
    vendor: str
    stays: list[StayRisk]
