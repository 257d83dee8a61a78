"""What `compare` finds, and writes as JSON. docs/analysts/compare.md defines each field."""

from typing import Literal

from pydantic import Field

from wardproof.schemas.base import Model
from wardproof.schemas.evaluation import Verdict
from wardproof.schemas.metrics import Estimate
from wardproof.schemas.runs import Status
from wardproof.schemas.task_names import TaskName


class Validation(Model):
    """One report. `manifest` is the SHA-256 of its manifest."""

    issued: str
    cohort: str
    labels: str
    tested: str
    synthetic: bool
    manifest: str
    alerting_always: Estimate | None = Field(None, description="That baseline's utility, if any.")


class VendorInReport(Model):
    """A vendor in one report. It is `invalid` if it was caught looking ahead."""

    version: str
    status: Status | Literal["invalid"]
    verdict: Verdict


class Trend(Model):
    """One metric of one vendor, across the reports.

    `values` has one estimate for each report. `change` is the last less the first.
    """

    values: list[Estimate | None]
    change: Estimate
    paired: bool
    slope: Estimate | None


class VendorTrends(Model):
    """One vendor across the reports. An entry is null where a report lacks the vendor."""

    entries: list[VendorInReport | None]
    figures: dict[str, Trend]


class Drift(Model):
    """One input in a later cohort, against the first. Densities are shares of hours."""

    divergence: float | None
    allowed: float | None
    first_mean: float | None = None
    mean: float | None = None
    first_density: float | None = None
    density: float | None = None
    drifted: bool


class Concern(Model):
    """A change that needs attention. `subject` names the metric, input or verdict."""

    kind: Literal["worse", "alert_rate", "drift", "verdict", "not_compared"]
    vendor: str | None
    subject: str


class Trends(Model):
    """The whole comparison. `drift` has, for each input, an entry for each later report."""

    format: Literal[1] = 1
    task: TaskName
    margin: float
    reports: list[Validation]
    vendors: dict[str, VendorTrends]
    drift: dict[str, list[Drift]]
    concerns: list[Concern]
    notes: list[str]
