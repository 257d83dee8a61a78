"""The evaluation object: all that `metrics.json` holds and all that a report may show."""

from typing import Literal

from pydantic import Field

from wardproof.schemas.base import Model, Task
from wardproof.schemas.faults import Fault
from wardproof.schemas.limits import Limits
from wardproof.schemas.plan import Plan
from wardproof.schemas.runs import Audit, LookAhead, Status
from wardproof.schemas.vendor import Contract


class Estimate(Model):
    """A figure and its 95% interval. Whatever is undefined is null."""

    value: float | None
    low: float | None
    high: float | None


class Confusion(Model):
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int


class HourlyFigures(Model):
    auroc: Estimate
    auprc: Estimate
    recall: Estimate
    precision: Estimate
    f1: Estimate
    accuracy: Estimate
    false_positive_rate: Estimate
    alert_rate: Estimate
    confusion: Confusion


class StayFigures(Model):
    auroc: Estimate
    time_matched_auroc: Estimate
    recall: Estimate
    precision: Estimate
    never_septic_alerted: Estimate
    confusion: Confusion


class Figures(Model):
    hourly: HourlyFigures
    stay: StayFigures
    utility: Estimate


class Curve(Model):
    """Hourly figures when every risk at or above a threshold alerts, from the highest down."""

    threshold: list[float]
    alert_rate: list[float | None]
    recall: list[float | None]
    false_positive_rate: list[float | None]
    precision: list[float | None]
    utility: list[float | None]


class Provenance(Model):
    """Which image ran, and how it was confined."""

    version: str
    image_id: str | None
    contract: Contract
    variables: tuple[str, ...]
    threshold: float
    own_alerts: bool
    isolation: Literal["isolated", "relaxed", "not isolated"]
    relaxations: list[str]
    limits: Limits | None
    run_hash: str
    earlier_runs: int = Field(description="Runs of this version on this cohort, set aside.")


class ModelEvaluation(Figures):
    """One vendor or baseline."""

    display_name: str
    description: str | None = None
    status: Status
    unscored_stays: int = Field(description="Stays with at least one unscored hour.")
    unscored_hours: int
    look_ahead: LookAhead
    valid: bool = Field(description="False for a model caught looking ahead.")
    rank: int | None = Field(None, description="By utility, among valid vendors that answered.")
    faults: tuple[Fault, ...] = ()
    audit: Audit | None = None
    provenance: Provenance | None = None
    groups: dict[str, dict[str, Figures]] = Field({}, description="By attribute, then value.")
    curve: Curve | None = None


class Counts(Model):
    """The size of a set of stays. Hours are those scored: up to 3 after onset."""

    stays: int
    patients: int
    septic_stays: int
    hours: int
    positive_hours: int
    prevalence: float | None = Field(description="The share of hours labelled 1.")
    hours_after_scoring_ends: int
    septic_stays_left_out: int = Field(description="Unknown onset, or no hour before it.")
    septic_stays_time_matched: int
    median_hours: float
    median_onset_hour: float | None


class CohortSummary(Counts):
    name: str
    hash: str
    synthetic: bool
    excluded: dict[str, int] = Field(description="Stays that the label set excludes, by reason.")
    groups: dict[str, dict[str, Counts]]


class LabelSummary(Model):
    name: str
    hash: str
    description: str


class Comparison(Model):
    """Model `a` less model `b`, on the same resamples."""

    a: str
    b: str
    metric: str
    difference: Estimate
    verdict: Literal["a_better", "b_better", "not_shown"]


class Evaluation(Model):
    format: Literal[1] = 1
    task: Task
    software_version: str
    cohort: CohortSummary
    labels: LabelSummary
    plan: Plan
    vendors: dict[str, ModelEvaluation]
    baselines: dict[str, ModelEvaluation]
    comparisons: list[Comparison]
