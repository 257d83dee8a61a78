"""All that a copy for sharing may hold. Whatever is not named here is withheld.

A figure is not listed: its field says whom it rests on, and a task names the sets of patients
that its rules count. Those rules then withhold more, wherever patients are few.
"""

import re
from collections.abc import Collection
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from wardproof.schemas import evaluation
from wardproof.schemas.ct import findings, labels
from wardproof.schemas.ct.annotations import MarkForm
from wardproof.schemas.declarations import Metric, RestsOn, declared
from wardproof.schemas.ehr import adjudication
from wardproof.schemas.ehr.funnel import Doubt
from wardproof.schemas.ehr.import_summary import FEWEST, Intake
from wardproof.schemas.faults import Fault
from wardproof.schemas.limits import Limits
from wardproof.schemas.plan import AnyCriterion, AnyPlan
from wardproof.schemas.runs import Audit
from wardproof.tasks.agent.schemas import evaluation as agent_evaluation
from wardproof.tasks.agent.schemas.metrics import AgentFigures
from wardproof.tasks.agent.schemas.off_policy import OffPolicy
from wardproof.tasks.nodules.schemas import evaluation as nodule_evaluation
from wardproof.tasks.risk.schemas import metrics
from wardproof.tasks.risk.schemas.metrics import Estimate

Node = dict[str, Any]

CELLS = "cell_patients"
_REASON_WITH_NO_COUNT = "the data do not allow one that can be trusted"
# These are chosen before any patient is seen, and are copied whole.
_SETTINGS = (AnyPlan, AnyCriterion, Limits, MarkForm)
_NOT_ROUNDED = ("threshold", "scale", "p_value")
# The fields of each contract, which its subclasses inherit.
_FIELDS: dict[type[BaseModel], str] = {
    # Any task
    evaluation.Entry: "display_name description status valid rank acceptance faults provenance",
    evaluation.Provenance: "version image_id contract variables protected_traits scale threshold "
    "own_alerts isolation relaxations runtime limits run_hash",
    evaluation.Acceptance: "verdict bars criteria",
    evaluation.Judgement: "criterion group outcome fails_worst_case",
    evaluation.Comparison: "a b metric verdict",
    Fault: "cause message stays",
    # ICU stays and their labels
    evaluation.StayEvaluation: "format task software_version intervals_version audience",
    evaluation.Counts: "stays patients septic_stays septic_share hours positive_hours prevalence "
    "median_hours median_age median_onset_hour",
    evaluation.CohortSummary: "name hash synthetic sites groups variables intake",
    evaluation.Flow: "imported_stays excluded hours_after_last_hour hours_after_death "
    "hours_after_scoring_ends septic_stays_left_out septic_stays_in_stay_figures",
    evaluation.VariableProfile: "density density_by_site divergences",
    evaluation.Divergence: "a b value",
    Intake: "format clock values no_result_time lab_values labs_with_no_result_time "
    "added_variables hours_kept_before",
    evaluation.LabelSummary: "name hash description definition last_hour adjudication "
    "rules_version doubts",
    Doubt: "kind finding advice",
    adjudication.Adjudication: "round rule onset_within simulated readers simulated_readers "
    "arbiters readers_who_saw_results imported describes asked settled_by_readers "
    "settled_by_arbiter unsettled sample",
    adjudication.Sample: "rule_labels seed stays patients",
    # Sepsis models
    evaluation.Evaluation: "vendors baselines comparisons similarities ensemble rank_agreement "
    "definitions before_action",
    evaluation.ModelEvaluation: "unscored_stays unscored_hours unscored_patients look_ahead audit "
    "groups",
    Audit: "verdict reason stays cut_copies_changed repeats_changed p_value fixed_risk_below",
    metrics.Details: "lead_hours recall_by_hour horizon_auroc calibration decision_curve "
    "equal_burden tuned thresholds curve",
    metrics.HourlyAlerts: "confusion",
    metrics.StayAlerts: "confusion",
    metrics.Confusion: "true_positives false_positives false_negatives true_negatives",
    metrics.AtThreshold: "threshold",
    metrics.HourBeforeOnset: "hours_before",
    metrics.Calibration: "curve",
    metrics.CurvePoint: "threshold",
    metrics.DecisionPoint: "threshold",
    evaluation.Similarity: "a b risk_correlation alert_overlap same_image same_model",
    evaluation.Ensemble: "weights share_of_votes",
    evaluation.RankAgreement: "metric_a site_a metric_b site_b correlation",
    evaluation.UnderDefinition: "summary rules_version cannot_apply same_as_reference doubts "
    "models",
    evaluation.RankedFigures: "rank",
    evaluation.BeforeAction: "models",
    # Agents
    agent_evaluation.AgentEvaluation: "vendors baselines comparisons",
    agent_evaluation.Episodes: "tasks",
    agent_evaluation.AgentEntry: "unscored_stays unscored_hours look_ahead off_policy",
    AgentFigures: "safety agreement",
    OffPolicy: "horizon effective_sample_size hidden_odds_ratio not_estimable",
    # Lung nodules
    nodule_evaluation.NoduleEvaluation: "format task software_version intervals_version "
    "audience vendors comparisons",
    nodule_evaluation.ScanCounts: "scans patients nodules",
    nodule_evaluation.ScanCohortSummary: "name hash synthetic every_scan_has_a_nodule "
    "few_patients groups compositions",
    nodule_evaluation.DetectorEvaluation: "unscored_scans scored marked over_the_mark_limit",
    findings.Detection: "true_positives false_positives false_negatives",
    findings.Performance: "froc groups",
    findings.FrocPoint: "false_positives_per_scan",
    labels.ScanLabelSummary: "name hash description",
    labels.ScanReading: "round votes sizes readers_per_scan simulated readers "
    "simulated_readers readers_who_saw_results lidc scans",
}


class Figure:
    """An estimate on its way into a copy."""

    def __init__(self, estimate: Estimate, metric: Metric | None) -> None:
        self.estimate = estimate
        self.rests_on = metric.rests_on if metric else None
        self.places = metric.places if metric else 3
        self.withheld = self.rough = False

    def published(self) -> Node:
        """Round it, since an exact ratio gives away its counts."""
        if self.withheld:
            return {"value": None, "low": None, "high": None, "withheld": True}
        own, places = self.estimate, min(self.places, 2) if self.rough else self.places
        ends = {"value": own.value, "low": own.low, "high": own.high}
        reason = (
            _REASON_WITH_NO_COUNT if re.search(r"\d", own.no_interval or "") else own.no_interval
        )
        return {name: None if x is None else round(x, places) for name, x in ends.items()} | {
            "rough": self.rough and own.value is not None,
            "no_interval": reason,
        }


def small(*cells: int | None) -> bool:
    return any(0 < (patients or 0) < FEWEST for patients in cells)


def allowed(model: BaseModel, counted: Collection[RestsOn]) -> Node:
    """Return a model's fields, with each that is not declared as shareable left empty.

    `counted` are the sets of patients that the caller's rules go on to check. Each estimate
    becomes a `Figure`, and `cell_patients` stays for those rules until `published` drops it.
    """
    listed = {name for kind in type(model).__mro__ for name in _FIELDS.get(kind, "").split()}
    cells: list[int] = getattr(model, CELLS, [])
    node: Node = {}
    for name, field in type(model).model_fields.items():
        value, metric = getattr(model, name), declared(field, Metric)
        if name == CELLS:
            node[name] = cells
        elif field.annotation is Estimate:
            node[name] = figure = Figure(value, metric)
            figure.withheld = not _may_show(metric, cells, counted) or _tells_of_few(value)
        elif metric and isinstance(value, float) and _may_show(metric, cells, counted):
            node[name] = round(value, metric.places)
        elif name in listed and name in _NOT_ROUNDED:
            node[name] = value
        elif name in listed or _is_a_part(field, value):
            node[name] = _contents(value, counted)
        else:
            node[name] = _emptied(name, field)
    return node


def published(item: Any) -> Any:
    """Return what the rules have left, as plain data with no sizes of cells."""
    if isinstance(item, Figure):
        return item.published()
    if isinstance(item, dict):
        return {name: published(x) for name, x in item.items() if not _is_cells(name, x)}
    return [published(x) for x in item] if isinstance(item, list) else item


def _is_cells(name: str, value: object) -> bool:
    return name == CELLS and isinstance(value, list)  # a group or a vendor can have any name


def _may_show(metric: Metric | None, cells: list[int], counted: Collection[RestsOn]) -> bool:
    if not metric or metric.rests_on not in counted:
        return False
    return metric.rests_on != "own_cells" or (bool(cells) and not small(*cells))


def _tells_of_few(estimate: Estimate) -> bool:
    """Say whether the reason for having no interval is "too few", or a count of 11 or less.

    The methods say when an interval is left out, so the gap alone would tell a reader that.
    """
    reason = estimate.no_interval or ""
    numbers = re.findall(r"(?<![\d,.])\d+(?![\d%]|[,.]\d)", reason)
    return "too few" in reason or any(int(x) <= FEWEST for x in numbers)


def _is_a_part(field: FieldInfo, value: object) -> bool:
    """A part that is always there tells nothing but its own fields, which are checked in turn."""
    return isinstance(value, BaseModel) and type(None) not in get_args(field.annotation)


def _contents(value: Any, counted: Collection[RestsOn]) -> Any:
    if isinstance(value, _SETTINGS):
        return value.model_dump(mode="json")
    if isinstance(value, BaseModel):
        return allowed(value, counted)
    if isinstance(value, dict):
        return {key: _contents(x, counted) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return [_contents(x, counted) for x in value]
    return round(value, 3) if isinstance(value, float) else value


def _emptied(name: str, field: FieldInfo) -> Any:
    container = get_origin(field.annotation)
    if container in (dict, list, tuple):
        return {} if container is dict else []
    if type(None) in get_args(field.annotation):
        return None
    if field.is_required():
        raise TypeError(f"{name} cannot be withheld. Give it a default, or list it as shareable.")
    return to_jsonable_python(field.get_default(call_default_factory=True))
