"""The evaluation object: all that `metrics.json` holds and all that a report may show.

It depends on the runs, labels, plan and reviewers' tags alone. A count is null where a copy
withholds it.
"""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Protocol, TypeVar

from pydantic import Field, model_validator

from wardproof.schemas.base import Model
from wardproof.schemas.declarations import ANY_NUMBER, Metric
from wardproof.schemas.ehr.adjudication import Adjudication, AlertReview
from wardproof.schemas.ehr.funnel import Doubt, Funnel
from wardproof.schemas.ehr.import_summary import Intake
from wardproof.schemas.faults import Fault
from wardproof.schemas.limits import Limits
from wardproof.schemas.plan import AgentCriterion, Criterion, NoduleCriterion, Plan
from wardproof.schemas.runs import Audit, LookAhead, Status
from wardproof.schemas.vendor import Contract
from wardproof.tasks.risk.schemas.metrics import (
    AlertFigures,
    CellPatients,
    Details,
    Estimate,
    Figures,
)

Outcome = Literal["met", "not_met", "inconclusive", "withheld"]
Verdict = Literal["pass", "fail", "inconclusive", "not_judged"]
Audience = Literal["hospital", "anyone", "vendor"]
BASELINE = "baseline:"  # before a baseline's key, wherever it stands among vendors' names
ALWAYS = BASELINE + "always"
ENSEMBLE = "ensemble:all"
INTERVALS_VERSION = 2
IntervalsVersion = Annotated[
    int, Field(description="How intervals were made. Those of version 1 are reflected bootstraps.")
]
ShareableGroups = Annotated[
    dict[str, list[str]] | None,
    Field(
        exclude_if=lambda groups: groups is None,
        description="By attribute, the groups that a copy may show together. No copy has this.",
    ),
]


class Provenance(Model):
    """Which image ran, on what, and how it was confined."""

    version: str
    image_id: str | None
    contract: Contract | Literal["logged"]
    variables: tuple[str, ...]
    protected_traits: list[str]
    scale: tuple[float, float] | None
    threshold: float
    own_alerts: bool
    isolation: Literal["isolated", "relaxed", "not isolated", "not run"]
    relaxations: list[str]
    runtime: str | None = None  # the engine's default, unless the operator named one
    limits: Limits | None
    run_hash: str


class Judgement(Model):
    """One criterion, in the cohort or in one group."""

    criterion: Criterion | NoduleCriterion | AgentCriterion
    group: str | None
    estimate: Annotated[
        Estimate, Metric("Found", range=ANY_NUMBER, style="decimal", rests_on="its_metric")
    ]
    outcome: Outcome
    fails_worst_case: bool = Field(description="Met as scored, but not if gaps count against it.")


class Acceptance(Model):
    verdict: Verdict
    bars: list[Literal["looked_ahead", "too_much_unscored", "audit_inconclusive"]]
    criteria: list[Judgement]


class Entry(Model):
    """What is said of a model, whatever its task."""

    display_name: str
    description: str | None = None
    status: Status
    valid: bool = Field(True, description="False for a model caught looking ahead.")
    rank: int | None = Field(None, description="Among valid vendors that answered.")
    acceptance: Acceptance | None = None
    faults: tuple[Fault, ...] = ()
    provenance: Provenance | None = None

    unit: ClassVar[str]  # what it gives an answer for

    @property
    def was_run(self) -> bool:
        """False for a baseline, and for an incumbent, whose scores were logged in the EHR."""
        return self.provenance is not None and self.provenance.contract != "logged"


E_co = TypeVar("E_co", bound=Entry, covariant=True)


class Entries(Protocol[E_co]):
    """The models of any task's evaluation."""

    @property
    def vendors(self) -> Mapping[str, E_co]: ...

    @property
    def baselines(self) -> Mapping[str, E_co]: ...


class ModelEvaluation(Entry, Details, Figures):
    """One vendor or baseline. Vendors are ranked by utility."""

    unscored_stays: int | None = Field(description="Stays with at least one unscored hour.")
    unscored_hours: int | None
    unscored_patients: int | None
    look_ahead: LookAhead
    audit: Audit | None = None
    alert_review: AlertReview | None = Field(None, description="Null if no alert was tagged.")
    groups: dict[str, dict[str, Figures]] = Field({}, description="By attribute, then value.")

    unit = "hour"


class Counts(Model):
    """The size of a set of stays. Hours are those scored: up to 3 after onset.

    In a sample, the counts are of the stays read, and the shares and medians are weighted.
    """

    stays: int | None
    patients: int | None
    septic_stays: int | None
    septic_share: float | None
    hours: int | None
    positive_hours: int | None
    prevalence: float | None = Field(description="The share of hours labelled 1.")
    median_hours: float | None
    median_age: float | None
    median_onset_hour: float | None
    inside: dict[str, str] = Field(
        {}, exclude_if=lambda x: not x, description="Groups of other attributes that hold it all."
    )
    cell_patients: CellPatients


class Flow(Model):
    """Which stays and hours each kind of figure rests on."""

    imported_stays: int | None
    excluded: dict[str, int | None] = Field(description="By the label set, for each reason.")
    hours_after_last_hour: int | None = Field(0, description="Cut off by the label set.")
    hours_after_death: int | None = Field(0, description="If the cohort was stored with any.")
    hours_after_scoring_ends: int | None
    septic_stays_left_out: int | None = Field(description="Unknown onset, or no hour before it.")
    septic_stays_in_stay_figures: int | None
    septic_stays_time_matched: int | None
    cell_patients: CellPatients


class Divergence(Model):
    a: str
    b: str
    value: float | None


class VariableProfile(Model):
    density: float = Field(description="The share of hours with a value.")
    density_by_site: dict[str, float]
    divergences: list[Divergence] = Field(description="Jensen-Shannon, in bits, between sites.")


class CohortSummary(Counts):
    name: str
    hash: str
    synthetic: bool
    sites: int
    flow: Flow
    groups: dict[str, dict[str, Counts]]
    shareable_groups: ShareableGroups = None
    variables: dict[str, VariableProfile]
    intake: Intake | None = Field(None, description="Null unless it came from a raw export.")


class LabelSummary(Model):
    name: str
    hash: str
    description: str
    definition: str | None = None
    last_hour: int | None = Field(None, description="Later hours are not scored.")
    adjudication: Adjudication | None = Field(None, description="Null unless readers made it.")
    rules_version: int | None = Field(None, description="Null unless a definition made it.")
    funnel: Funnel | None = Field(None, description="Null in a copy, and under version 1.")
    doubts: list[Doubt] = []

    @model_validator(mode="before")
    @classmethod
    def _derived_with_no_version_is_the_first(cls, fields: Any) -> Any:
        derived = isinstance(fields, dict) and fields.get("definition")
        return {"rules_version": 1} | fields if derived else fields

    @property
    def weighted(self) -> bool:
        """Whether the labelled stays are a sample, whose figures are weighted to the cohort."""
        return self.adjudication is not None and self.adjudication.describes == "cohort_by_weights"


class Comparison(Model):
    """Model `a` less model `b`, on the same resamples. The interval allows for all comparisons."""

    a: str
    b: str
    metric: str
    difference: Annotated[
        Estimate, Metric("Difference", range=ANY_NUMBER, style="decimal", rests_on="its_metric")
    ]
    verdict: Literal["a_better", "b_better", "not_shown"]


class Similarity(Model):
    a: str
    b: str
    risk_correlation: float | None = Field(description="Spearman's, over hours that both scored.")
    alert_overlap: float | None = Field(description="Of hours that either alerted, both did.")
    same_image: bool
    same_model: bool


class Ensemble(AlertFigures):
    """A vote of the vendors' alerts, judged on patients that it was not fitted on."""

    weights: dict[str, float]
    share_of_votes: float | None = Field(description="An alert needs this much of the weight.")


class RankAgreement(Model):
    """Spearman's correlation, over the ranked vendors, between two figures."""

    metric_a: str
    site_a: str | None
    metric_b: str
    site_b: str | None
    correlation: float | None


class RankedFigures(Figures):
    rank: int | None


class UnderDefinition(Model):
    """The same answers, against one definition's labels. `models` are keyed as in comparisons."""

    summary: str
    rules_version: int = 1
    cannot_apply: str | None = None
    same_as_reference: bool | None = Field(None, description="It gives the report's own labels.")
    funnel: Funnel | None = None
    doubts: list[Doubt] = []
    stays: int | None = None
    septic_stays: int | None = None
    septic_in_both: int | None = Field(None, description="By this and by the report's labels.")
    models: dict[str, RankedFigures] = {}
    cell_patients: CellPatients


class Flagged(Model):
    """Stays with an alert before clinicians acted."""

    septic: Annotated[Estimate, Metric("Septic stays flagged first", rests_on="own_cells")]
    never_septic: Annotated[Estimate, Metric("Never-septic stays flagged", rests_on="own_cells")]
    septic_stays: int | None
    cell_patients: CellPatients


class EarlyFigures(Figures):
    flagged: Flagged


class BeforeAction(Model):
    """The figures over the hours that ended before the first antimicrobial or culture."""

    stays: int | None
    septic_stays: int | None
    septic_stays_left_out: int | None = Field(description="They have no such hour.")
    hours: int | None
    models: dict[str, EarlyFigures]
    cell_patients: CellPatients


class StayEvaluation(Model):
    """What every evaluation on ICU stays has."""

    format: Literal[1] = 1
    task: Literal["sepsis", "agent"]
    software_version: str
    intervals_version: IntervalsVersion = 1
    audience: Audience = "hospital"
    cohort: CohortSummary
    labels: LabelSummary


class Evaluation(StayEvaluation):
    task: Literal["sepsis"]
    plan: Plan
    vendors: dict[str, ModelEvaluation]
    baselines: dict[str, ModelEvaluation]
    comparisons: list[Comparison]
    similarities: list[Similarity]
    ensemble: Ensemble | None
    rank_agreement: list[RankAgreement]
    definitions: dict[str, UnderDefinition] = {}
    before_action: BeforeAction | None = None
