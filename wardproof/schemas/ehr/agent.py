"""What a sepsis agent sees and does. It needs pydantic alone, as it goes into bundles."""

from math import fsum
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, StrictBool, model_validator

Level = Literal["easy", "medium", "hard"]
Lab = Literal["lactate", "wbc", "creatinine", "bicarbonate", "platelets", "bilirubin"]
# A treatment's place is a set of two bits: 1 for fluids, and 2 for vasopressors.
Treatment = Literal["monitor", "fluids", "vasopressors", "combination"]
LEVELS: tuple[Level, ...] = get_args(Level)
LABS: tuple[Lab, ...] = get_args(Lab)
TREATMENTS: tuple[Treatment, ...] = get_args(Treatment)
FLUIDS, VASOPRESSORS = 1, 2

# The cohort's variables that observations are made of. The last six are the LABS.
VITALS = ("HR", "O2Sat", "Temp", "SBP", "MAP", "DBP", "Resp", "EtCO2")
LAB_VARIABLES = ("Lactate", "WBC", "Creatinine", "HCO3", "Platelets", "Bilirubin_total")
VARIABLES = (*VITALS, "Age", "Gender", *LAB_VARIABLES)


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Action(_Message):
    """One hour's decision. A treatment is for the coming hour only."""

    action_type: Literal["request_lab", "request_treatment", "monitor"]
    suspect_sepsis: StrictBool = False
    lab_type: Lab | None = Field(None, description="Needed with request_lab, and else ignored.")
    treatment_type: Treatment | None = Field(
        None, description="Needed with request_treatment, and else ignored."
    )
    probabilities: dict[Treatment, Annotated[float, Field(ge=0, le=1)]] | None = Field(
        None, description="The policy's chance of each treatment, for off-policy estimates."
    )
    metadata: dict[str, object] = Field(
        default_factory=dict, description="OpenEnv's own field. It is ignored."
    )

    @property
    def lab(self) -> Lab | None:
        return self.lab_type if self.action_type == "request_lab" else None

    @property
    def treatment(self) -> Treatment:
        requested = self.treatment_type if self.action_type == "request_treatment" else None
        return requested or "monitor"

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.action_type == "request_lab" and not self.lab_type:
            raise ValueError("request_lab needs a lab_type")
        if self.action_type == "request_treatment" and not self.treatment_type:
            raise ValueError("request_treatment needs a treatment_type")
        if (chances := self.probabilities) is not None:
            if abs(fsum(chances.values()) - 1) > 0.01:
                raise ValueError("probabilities must add up to 1")
            if not chances.get(self.treatment):
                raise ValueError("probabilities must give some chance to the treatment chosen")
        return self


class Bedside(_Message):
    """All that an agent is told of a patient. A value that was never recorded is null."""

    hour: int = Field(description="Since ICU admission. Nothing later than its end is shown.")
    demographics: dict[str, float | None] = Field(description="Age, and Gender: 1 for male.")
    vitals: dict[str, float | None] = Field(description="The latest of each.")
    severity_proxy: int = Field(description="NEWS2's points for five vital signs, from 0 to 15.")
    labs: dict[Lab, float | None] = Field(description="The latest result of each one requested.")
    lab_ages: dict[Lab, int | None] = Field(description="Hours since each of those resulted.")


class Practice(_Message):
    """What only practice mode shows, because it gives away the label."""

    terms: dict[str, float] = Field(description="Those of this step's reward that are not 0.")
    total_reward: float
    earned: float = Field(description="Towards the grade. A task's is the sum of these...")
    best: float = Field(description="...over the sum of these, at the ends of whole pairs.")


class Observation(Bedside):
    done: bool = Field(False, description="If so, the rest repeats the last hour.")
    reward: float | None = None
    practice: Practice | None = None


class State(_Message):
    """It holds only what the agent has been told, or has done."""

    episode_id: str
    step_count: int
    task: Level
    hour: int
    requested_labs: list[Lab]
    done: bool
