"""The metrics of a nodule detector."""

from math import inf
from typing import Annotated

from pydantic import Field

from wardproof.schemas.base import Model
from wardproof.schemas.ct.findings import MatchingRule
from wardproof.schemas.declarations import ANY_NUMBER, Metric
from wardproof.schemas.metric_catalogue import declares_metrics
from wardproof.schemas.metrics import CellPatients, Estimate

FROC_RATES = (0.125, 0.25, 0.5, 1, 2, 4, 8)  # false positives per scan


class FrocPoint(Model):
    """The sensitivity at one of the `FROC_RATES`."""

    false_positives_per_scan: float
    sensitivity: Annotated[Estimate, Metric("Sensitivity")]


class NoduleMetrics(Model):
    """What `score-nodules --json` prints."""

    rule: MatchingRule
    scans: int
    patients: int
    true_positives: int
    false_positives: int
    false_negatives: int
    ignored_on_excluded_findings: int
    ignored_double_detections: int
    ignored_over_mark_limit: int
    ignored_on_unlisted_scans: int
    recall: Estimate
    precision: Estimate
    f1: Estimate
    false_positives_per_scan: Estimate
    cpm: Estimate = Field(description="The mean of `froc`'s sensitivities. It needs scores.")
    froc: list[FrocPoint]


class DetectionMetrics(Model):
    """The metrics of the marks at or above a vendor's threshold, in the cohort or in one group.

    In a group of nodules, a false mark belongs where its vendor's own size or word puts it. If any
    has none, precision and the false marks per scan are undefined.
    """

    true_positives: int | None
    false_positives: int | None
    false_negatives: int | None
    recall: Annotated[Estimate, Metric("Recall", rests_on="matches")]
    precision: Annotated[Estimate, Metric("Precision", rests_on="matches")]
    f1: Annotated[Estimate, Metric("F1", style="decimal", rests_on="matches")]
    false_positives_per_scan: Annotated[
        Estimate,
        Metric("False marks a scan", range=(0, inf), style="hundredths", rests_on="matches"),
    ]
    cell_patients: CellPatients


class CompositionAuroc(Model):
    """The area under each composition's ROC curve.

    It ranks the nodules of one composition against the scans that have none, each at the score of
    its highest false mark.
    """

    solid: Annotated[Estimate, Metric("ROC AUC, solid", style="decimal", rests_on="composition")]
    part_solid: Annotated[
        Estimate, Metric("ROC AUC, part-solid", style="decimal", rests_on="composition")
    ]
    ground_glass: Annotated[
        Estimate, Metric("ROC AUC, ground glass", style="decimal", rests_on="composition")
    ]


class SizeError(Model):
    """The vendor's size less the readers', over the detected nodules that it gave a size."""

    nodules: int | None
    unsized: int | None
    bias_mm: Annotated[
        Estimate,
        Metric("Size bias, mm", range=ANY_NUMBER, style="hundredths", rests_on="own_cells"),
    ]
    absolute_mm: Annotated[
        Estimate,
        Metric(
            "Mean absolute size error, mm", range=(0, inf), style="hundredths", rests_on="own_cells"
        ),
    ]
    deviation_mm: Annotated[
        Estimate,
        Metric("SD of size error, mm", range=(0, inf), style="hundredths", rests_on="own_cells"),
    ]
    within_2_mm: Annotated[Estimate, Metric("Sized within 2 mm")]
    cell_patients: CellPatients


@declares_metrics
class Performance(DetectionMetrics):
    """All of a vendor's metrics under one matching. Curves use its marks of every score."""

    cpm: Annotated[Estimate, Metric("CPM", style="decimal", rests_on="matches")]
    froc: list[FrocPoint]
    froc_curve: list[tuple[float, float]] = Field(description="False marks a scan, and recall.")
    auroc: CompositionAuroc
    roc_curves: dict[str, list[tuple[float, float]]]
    size_error: SizeError
    right_composition: Annotated[Estimate, Metric("Right composition")] = Field(
        description="Of detected nodules that both gave one."
    )
    unnamed: int | None = Field(description="Detected nodules that it gave no composition.")
    not_counted: dict[str, int] = Field(description="Marks that count neither way, by reason.")
    false_on_set_aside: int | None = Field(description="False marks on what some reader marked.")
    groups: dict[str, dict[str, DetectionMetrics]] = Field(description="By attribute, then value.")
