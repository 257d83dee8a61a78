"""The standard result of a sepsis agent."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from wardproof.schemas.base import Model, Name
from wardproof.schemas.ehr.agent import Lab, Treatment
from wardproof.schemas.faults import Cause

AGENT_NAMESPACE = "urn:wardproof:agent:1"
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
        columns = [value for value in vars(self).values() if isinstance(value, list)]
        if any(len(column) != len(self.hours) for column in columns):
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
