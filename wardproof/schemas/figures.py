"""The figures that describe one model. docs/figures.md defines each."""

from collections.abc import Iterator
from math import inf
from typing import Annotated, get_args

from pydantic import BaseModel, Field

from wardproof.schemas.base import Model

# How many patients stand in each cell behind some figures, which decides what may be shared.
CellPatients = Annotated[list[int], Field(default_factory=list, exclude_if=lambda x: not x)]
HORIZONS = (4, 8, 12, 24)
# The range of each figure that is not a share.
_RANGES: dict[str, tuple[float, float]] = {
    "utility": (-inf, 1),
    "alerts_per_100_patient_days": (0, 2400),
    "number_needed_to_evaluate": (1, inf),
    "false_positives_per_scan": (0, inf),
    **dict.fromkeys(("absolute_mm", "deviation_mm"), (0, inf)),
    **dict.fromkeys(("bias_mm", "signed_scores", "parts"), (-inf, inf)),
    "labs_per_stay": (0, 6),
    "repeats_per_stay": (0, inf),
    "kappa": (-1, 1),
    "slope": (-inf, inf),
    "intercept": (-inf, inf),
    **dict.fromkeys(("lower_quartile", "median", "upper_quartile"), (1, inf)),
}


class Estimate(Model):
    """A figure and its 95% interval. Whatever is undefined, or withheld from a copy, is null."""

    value: float | None
    low: float | None
    high: float | None
    withheld: bool = Field(False, exclude_if=lambda withheld: not withheld)
    rough: bool = Field(False, exclude_if=lambda rough: not rough)  # a copy kept two decimals
    no_interval: str | None = Field(
        None,
        exclude_if=lambda why: not why,
        description="Why a figure has a value but no interval.",
    )


class Confusion(Model):
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int


class HourlyAlerts(Model):
    recall: Estimate
    precision: Estimate
    f1: Estimate
    accuracy: Estimate
    false_positive_rate: Estimate
    alert_rate: Estimate
    confusion: Confusion | None


class StayAlerts(Model):
    recall: Estimate
    precision: Estimate
    never_septic_alerted: Estimate
    confusion: Confusion | None
    cell_patients: CellPatients


class Burden(Model):
    alerts_per_100_patient_days: Estimate
    number_needed_to_evaluate: Estimate
    septic_stays_caught: Estimate


class Bedside(Model):
    unsilenced: Burden
    silenced: Burden


class AlertFigures(Model):
    """All that follows from a set of alerts, whatever risks lay behind them."""

    hourly: HourlyAlerts
    stay: StayAlerts
    utility: Estimate
    bedside: Bedside
    # The hourly matrix's four; those caught despite silencing; those missed without and with it.
    cell_patients: CellPatients


class HourlyFigures(HourlyAlerts):
    auroc: Estimate
    auprc: Estimate


class StayFigures(StayAlerts):
    auroc: Estimate
    time_matched_auroc: Estimate


class Figures(AlertFigures):
    """The headline figures, which are given for the cohort and for each group."""

    hourly: HourlyFigures
    stay: StayFigures


class AtThreshold(AlertFigures):
    threshold: float | None = Field(description="Null if it is best never to alert.")


class EqualBurden(Model):
    """A model made to alert on the plan's share of hours."""

    alert_rate: Estimate
    recall: Estimate
    utility: Estimate
    cell_patients: CellPatients


class LeadHours(Model):
    lower_quartile: Estimate
    median: Estimate
    upper_quartile: Estimate


class HourBeforeOnset(Model):
    hours_before: int
    recall: Estimate
    cell_patients: CellPatients


class HorizonAuroc(Model):
    h4: Estimate
    h8: Estimate
    h12: Estimate
    h24: Estimate


class CalibrationBin(Model):
    predicted: float
    observed: Estimate
    cell_patients: CellPatients


class Calibration(Model):
    slope: Estimate
    intercept: Estimate
    brier: Estimate
    curve: list[CalibrationBin]


class CurvePoint(Model):
    """Hourly figures when every risk at or above the threshold alerts."""

    threshold: float
    alert_rate: float | None
    recall: float | None
    false_positive_rate: float | None
    precision: float | None
    utility: float | None
    cell_patients: CellPatients


class DecisionPoint(Model):
    threshold: float
    net_benefit: float | None
    alert_always: float | None
    cell_patients: CellPatients


class Details(Model):
    """The figures that are given for the whole cohort only. `score` leaves them null."""

    lead_hours: LeadHours | None = None
    recall_by_hour: list[HourBeforeOnset] = []
    horizon_auroc: HorizonAuroc | None = None
    calibration: Calibration | None = Field(None, description="Null for a points scale.")
    decision_curve: list[DecisionPoint] = []
    equal_burden: EqualBurden | None = None
    tuned: AtThreshold | None = Field(None, description="Judged on patients not tuned on.")
    thresholds: list[AtThreshold] = []
    curve: list[CurvePoint] = []


def metric_names(model: type[BaseModel]) -> Iterator[str]:
    """Yield the dotted path of each estimate in a model, such as `hourly.auroc`."""
    for name, field in model.model_fields.items():
        kinds = get_args(field.annotation)
        kind = kinds[0] if type(None) in kinds else field.annotation
        if kind is Estimate:
            yield name
        elif isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from (f"{name}.{inner}" for inner in metric_names(kind))


def estimate_at(model: BaseModel, metric: str) -> Estimate | None:
    """Return the estimate at a dotted path, or None if this model has no such part."""
    found: object = model
    for name in metric.split("."):
        found = getattr(found, name, None)
    return found if isinstance(found, Estimate) else None


def metric_range(metric: str) -> tuple[float, float]:
    first, last = metric.partition(".")[0], metric.rpartition(".")[2]
    return _RANGES.get(last) or _RANGES.get(first, (0, 1))
