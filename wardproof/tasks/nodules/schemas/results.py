"""The standard result of a nodule detector, which a vendor may also write itself."""

from typing import Literal

from pydantic import ConfigDict, Field

from wardproof.schemas.base import Model, Name
from wardproof.schemas.ct.findings import Composition, Lobe
from wardproof.schemas.faults import Cause

NODULES_NAMESPACE = "urn:wardproof:nodules:1"
MOST_MARKS = 1000  # on one scan
WIDEST_MM = 500  # of one mark


class NoduleResult(Model):
    """One mark. Its centre is in millimetres of DICOM's patient coordinates (LPS)."""

    x: float = Field(description="Towards the patient's left.")
    y: float = Field(description="Towards the back.")
    z: float = Field(description="Towards the head.")
    diameter: float | None = Field(
        None, ge=0, le=WIDEST_MM, description="The mean of the long and short axes, in millimetres."
    )
    score: float | None = Field(None, description="On the manifest's scale, by default 0 to 1.")
    composition: Composition | None = None
    lobe: Lobe | None = None


class ScanResult(Model):
    """A detector's answer for one scan. With no marks and no cause, it found no nodule."""

    scan_id: str = Field(min_length=1, description="A pseudonym, never a record number.")
    cause: Cause | None = Field(None, description="Why there is no answer.")
    nodules: list[NoduleResult] = Field(max_length=MOST_MARKS)


class NoduleResults(Model):
    """One detector's marks on one cohort. wardproof adds where they came from."""

    model_config = ConfigDict(title="wardproof nodule results, format 1")

    format: Literal[1]
    task: Literal["nodules"]
    vendor: Name | None = None
    version: str | None = None
    image_id: str | None = None
    cohort_hash: str | None = None
    scale_low: float | None = Field(None, description="The lowest score, if it is in points.")
    scale_high: float | None = Field(None, description="The highest score, if it is in points.")
    threshold: float | None = Field(None, description="A mark counts at or above this score.")
    synthetic: bool | None = Field(None, description="Whether the patients are synthetic.")
    scans: list[ScanResult]
