"""Places in CT scans, and the figures of a nodule detector."""

from dataclasses import dataclass
from math import inf
from typing import Annotated, Literal, Self, get_args

from pydantic import Field

from wardproof.schemas.base import Bools, Floats, Ints, Model, Texts
from wardproof.schemas.declarations import ANY_NUMBER, Metric
from wardproof.tasks.risk.schemas.metrics import CellPatients, Estimate

MatchingRule = Literal["luna16", "overlap"]
Composition = Literal["solid", "part_solid", "ground_glass"]
COMPOSITIONS = get_args(Composition)
Lobe = Literal["right_upper", "right_middle", "right_lower", "left_upper", "lingula", "left_lower"]
# Why a group of readers' marks is no reference nodule. The first that applies is given.
SetAside = Literal["calcified", "too_few_readers", "too_small", "too_large"]
Doubt = Literal["neighbours", "two_lobed", "slight_overlap", "near_miss"]
FROC_RATES = (0.125, 0.25, 0.5, 1, 2, 4, 8)  # false positives per scan


@dataclass(frozen=True)
class Spheres:
    """Nodules, or a detector's marks. A mark with no size has diameter 0.

    `scans` are places in a list of scans. `centres` has a row of x, y and z for each, in
    millimetres of its scan's patient coordinates. Only marks have `scores`, and only their order
    matters.
    """

    scans: Ints
    centres: Floats
    diameters: Floats
    scores: Floats

    def __len__(self) -> int:
        return len(self.scans)

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class Detections(Spheres):
    """All that one vendor marked. A scan that it failed on has no mark.

    A diameter is the mean of the long and short axes. A score is on the manifest's scale, and NaN
    if none was given. A `Composition` or `Lobe` that was not given is empty.
    """

    compositions: Texts
    lobes: Texts


class FrocPoint(Model):
    false_positives_per_scan: float
    sensitivity: Annotated[Estimate, Metric("Sensitivity")]


class NoduleFigures(Model):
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


class Detection(Model):
    """Of the marks at or above a vendor's threshold, in the cohort or in one group.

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
    """Nodules of one composition, against the scans that have none at their highest false mark."""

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


class Performance(Detection):
    """All of a vendor's figures under one matching. Curves use its marks of every score."""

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
    groups: dict[str, dict[str, Detection]] = Field(description="By attribute, then value.")
