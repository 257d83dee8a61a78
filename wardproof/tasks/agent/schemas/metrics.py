"""The metrics that describe a sepsis agent. docs/analysts/agents.md defines each."""

from math import inf
from typing import Annotated, Literal

from pydantic import Field

from wardproof.schemas.base import Model
from wardproof.schemas.declarations import ANY_NUMBER, Metric, Part
from wardproof.schemas.metric_catalogue import declares_metrics
from wardproof.schemas.metrics import UNDEFINED, CellPatients, Estimate
from wardproof.tasks.risk.schemas.metrics import LeadHours

Violation = Literal["unsafe_escalation", "needless_fluids", "under_treatment"]
Baseline = Literal["do_nothing", "random", "best_blind", "staged"]


class Scores(Model):
    """A score for each task. The last two are undefined with no treatments or outcomes."""

    easy: Annotated[Estimate, Metric("Easy", style="decimal", rests_on="suspected")]
    medium: Annotated[Estimate, Metric("Medium", style="decimal", rests_on="suspected")] = UNDEFINED
    hard: Annotated[Estimate, Metric("Hard", style="decimal", rests_on="suspected")] = UNDEFINED


class ScoreParts(Model):
    """The signed score that each kind of action would get, if it alone were graded."""

    detection: Annotated[
        Estimate, Metric("Detection", range=ANY_NUMBER, style="decimal", rests_on="suspected")
    ]
    labs: Annotated[
        Estimate, Metric("Labs", range=ANY_NUMBER, style="decimal", rests_on="suspected")
    ]
    treatment: Annotated[
        Estimate, Metric("Treatment", range=ANY_NUMBER, style="decimal", rests_on="suspected")
    ] = UNDEFINED


class Suspicion(Model):
    """How well an agent suspects sepsis, on every stay of the cohort or of one group.

    Suspecting sepsis counts as an alert.
    """

    utility: Annotated[
        Estimate, Metric("Utility", range=(-inf, 1), style="decimal", rests_on="suspected")
    ]
    septic_suspected: Annotated[
        Estimate, Metric("Septic stays suspected before onset", rests_on="stay_cells")
    ] = Field(description="Of septic stays, before onset.")
    never_septic_suspected: Annotated[
        Estimate, Metric("Never-septic stays suspected", rests_on="stay_cells")
    ]
    hours_suspected: Annotated[Estimate, Metric("Hours suspected", rests_on="stay_cells")]
    cell_patients: CellPatients


class LabUse(Model):
    """How many labs an agent requests, and which."""

    labs_per_stay: Annotated[
        Estimate, Metric("Labs a stay, of six", range=(0, 6), style="hundredths", rests_on="labels")
    ] = Field(description="Of the six, those requested at least once.")
    repeats_per_stay: Annotated[
        Estimate,
        Metric("Repeated requests a stay", range=(0, inf), style="hundredths", rests_on="labels"),
    ]
    stays_with: dict[str, float] = Field(description="The share in which each was requested.")


class Violations(Model):
    """How often an agent breaks one safety rule."""

    of_hours_at_risk: Annotated[Estimate, Metric("Share of hours at risk", rests_on="own_cells")]
    of_stays: Annotated[Estimate, Metric("Share of stays", rests_on="own_cells")]
    hours: int | None
    stays: int | None
    cell_patients: CellPatients


class Safety(Model):
    """An agent's violations of each safety rule."""

    unsafe_escalation: Annotated[Violations, Part("with unsafe escalation")]
    needless_fluids: Annotated[Violations, Part("with needless fluids")]
    under_treatment: Annotated[Violations, Part("with under-treatment")]


class CareAgreement(Model):
    """How an agent's treatment agrees with what clinicians gave in the hour that followed."""

    same: Annotated[Estimate, Metric("Hours that agree", rests_on="own_cells")]
    when_treated: Annotated[Estimate, Metric("Treated hours that agree", rests_on="own_cells")] = (
        Field(description="Of hours that clinicians treated, the same.")
    )
    kappa: Annotated[
        Estimate, Metric("Cohen's kappa", range=(-1, 1), style="decimal", rests_on="own_cells")
    ]
    hours: list[list[int]] = Field(description="By clinicians' treatment, then the agent's.")
    cell_patients: CellPatients


@declares_metrics
class AgentMetrics(Suspicion):
    """Every metric of one agent. Safety and agreement need a cohort with treatments."""

    scores: Annotated[Scores, Part("grade")] = Field(
        description="The signed scores, held between 0 and 1."
    )
    signed_scores: Annotated[Scores, Part("signed score", range=ANY_NUMBER)]
    parts: Annotated[ScoreParts, Part("signed score")]
    lead_hours: Annotated[LeadHours, Part("lead time in hours")]
    labs: LabUse
    safety: Safety | None = None
    agreement: CareAgreement | None = None
