"""The evaluation object of the task `nodules`. A count is null where a copy withholds it."""

from typing import Literal

from pydantic import Field

from wardproof.schemas.base import Model
from wardproof.schemas.ct.labels import ScanLabelSummary
from wardproof.schemas.ct.selection import Selection
from wardproof.schemas.evaluation import (
    Acceptance,
    AnyEvaluation,
    AnyModelEvaluation,
    Comparison,
    ShareableGroups,
)
from wardproof.schemas.metrics import CellPatients
from wardproof.tasks.nodules.schemas.metrics import Performance
from wardproof.tasks.nodules.schemas.plan import NoduleCriterion, NodulePlan

FEW_PATIENTS = 30


class Overridden(Performance):
    """A detector's metrics when reviewers' rulings on some marks replace the rule's."""

    overrides: int = Field(description="Marks on which they ruled otherwise.")
    acceptance: Acceptance[NoduleCriterion]


class DetectorEvaluation(AnyModelEvaluation[NoduleCriterion], Performance):
    """One detector's results, by the plan's matching rule alone. Detectors are ranked by F1."""

    unscored_scans: int | None = Field(description="It failed on these, and missed their nodules.")
    scored: bool = Field(description="Whether every mark has a score, which curves need.")
    marked: bool = Field(description="Whether it made any mark at all.")
    over_the_mark_limit: bool = Field(description="Whether the rule luna16 dropped some.")
    doubtful_marks: int | None
    doubtful_reviewed: int | None
    with_overrides: Overridden | None = Field(description="Null if no ruling differs.")

    unit = "scan"


class ScanCounts(Model):
    """The size of a cohort, or of one group in it."""

    scans: int | None
    patients: int | None
    nodules: int | None
    cell_patients: CellPatients


class RocCases(Model):
    """The nodules and negative scans that one composition's ROC curve rests on."""

    nodules: int | None
    negative_scans: int | None
    cell_patients: CellPatients


class ScanIntake(Model):
    """How many studies were seen at import, and how many became scans of the cohort."""

    studies_seen: int
    series_excluded: dict[str, int] = Field(description="By reason.")
    scans: int
    short_scans: int = Field(description="Those that may have lost slices from an end.")
    selection: Selection | None


class ScanCohortSummary(ScanCounts):
    """Describes the cohort. The counts are of the scans that the labels do not exclude."""

    name: str
    hash: str
    synthetic: bool
    scans_with_nodules: int | None
    every_scan_has_a_nodule: bool
    few_patients: bool = Field(description="Whether under 30 have a nodule.")
    median_size_mm: float | None
    groups: dict[str, dict[str, ScanCounts]]
    shareable_groups: ShareableGroups = None
    compositions: dict[str, RocCases]
    intake: ScanIntake | None = Field(description="Null in a copy.")


class NoduleEvaluation(AnyEvaluation):
    """Everything that a lung-nodule report says, as stored in `metrics.json`."""

    task: Literal["nodules"] = "nodules"
    cohort: ScanCohortSummary
    labels: ScanLabelSummary
    plan: NodulePlan
    vendors: dict[str, DetectorEvaluation]
    comparisons: list[Comparison]
    comparisons_with_overrides: list[Comparison] = Field(description="Empty if there are none.")

    failure_rule = (
        "One that gives no valid answer for over {limit} of scans fails. Verdicts rest on "
        "the matching rule alone, with no override."
    )
    terminal_metrics = ("recall", "precision")

    @property
    def baselines(self) -> dict[str, DetectorEvaluation]:
        """Always empty: no rule of thumb finds nodules. The readers' agreement is the yardstick."""
        return {}
