"""The standard result: what every contract ends in, and what a `batch` vendor may write."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from wardproof.schemas.base import Model, Name
from wardproof.schemas.ct.findings import Composition, Lobe
from wardproof.schemas.ehr.agent import Lab, Treatment
from wardproof.schemas.faults import Cause

XML_NAMESPACE = "urn:wardproof:results:1"
NODULES_NAMESPACE = "urn:wardproof:nodules:1"
AGENT_NAMESPACE = "urn:wardproof:agent:1"
MOST_MARKS, WIDEST_MM = 1000, 500  # on one scan, and of one mark


class StayResult(Model):
    """A model's answers for one stay. An hour that it did not score is absent."""

    stay_id: str = Field(min_length=1, description="A pseudonym, never a record number.")
    cause: Cause | None = Field(None, description="Why some hours are absent.")
    hours: list[Annotated[int, Field(ge=0)]] | None = Field(
        None, description="ICULOS of each risk. Left out, there is one risk per input row."
    )
    risk: list[Annotated[float, Field(ge=0, le=1)]]
    alert: list[bool] | None = Field(
        None, description="One per risk. Left out, the manifest's threshold decides."
    )

    @model_validator(mode="after")
    def _same_length(self) -> Self:
        if any(len(x) != len(self.risk) for x in (self.hours, self.alert) if x is not None):
            raise ValueError("hours, risk and alert must be of one length")
        return self


class Results(Model):
    """One model's answers on one cohort. wardproof adds where they came from."""

    model_config = ConfigDict(title="wardproof results, format 1")

    format: Literal[1]
    task: Literal["sepsis"]
    vendor: Name | None = None
    version: str | None = None
    image_id: str | None = None
    cohort_hash: str | None = None
    scale_low: float | None = Field(None, description="The points that a risk of 0 stands for.")
    scale_high: float | None = Field(None, description="The points that a risk of 1 stands for.")
    synthetic: bool | None = Field(None, description="Whether the patients are synthetic.")
    stays: list[StayResult]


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


Chances = Annotated[
    list[Annotated[float, Field(ge=0, le=1)] | None] | None,
    Field(description="Null for an hour that had none. Left out, no hour of the stay had any."),
]


class StayActions(Model):
    """What an agent did in one stay. An hour with no valid action is absent."""

    stay_id: str = Field(min_length=1, description="A pseudonym, never a record number.")
    cause: Cause | None = Field(None, description="Why some hours are absent.")
    hours: list[Annotated[int, Field(ge=0)]] = Field(description="ICULOS of each action.")
    suspect_sepsis: list[bool]
    action: list[Literal[Treatment, Lab]] = Field(description="What it requested, or monitor.")
    probability_monitor: Chances = None
    probability_fluids: Chances = None
    probability_vasopressors: Chances = None
    probability_combination: Chances = None

    @model_validator(mode="after")
    def _same_length(self) -> Self:
        if any(len(x) != len(self.hours) for x in vars(self).values() if isinstance(x, list)):
            raise ValueError("a stay's lists must be of one length")
        return self


class AgentResults(Model):
    """One agent's actions on one cohort, and where they came from."""

    model_config = ConfigDict(title="wardproof agent results, format 1")

    format: Literal[1]
    task: Literal["agent"]
    vendor: Name | None = None
    version: str | None = None
    image_id: str | None = None
    cohort_hash: str | None = None
    synthetic: bool | None = Field(None, description="Whether the patients are synthetic.")
    stays: list[StayActions]
