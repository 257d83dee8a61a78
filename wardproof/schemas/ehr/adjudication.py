"""How a label set came from clinicians' reads. No reader is named here, and no note is kept."""

from typing import Annotated, Literal

from pydantic import Field

from wardproof.schemas.base import Model
from wardproof.schemas.declarations import Metric
from wardproof.schemas.metric_catalogue import declares_metrics
from wardproof.schemas.metrics import Estimate

Rule = Literal["majority", "arbiter"]
FEWEST_FOR_INTERVAL = 10  # patients of each label, in a weighted sample or a group of one
WHY_WRONG = {
    "other_shock": "Shock or bleeding, not from infection",
    "other_inflammation": "Inflammation without infection",
    "infection_only": "Infection without organ dysfunction",
    "chronic": "Long-standing abnormal values",
    "treatment": "Sedation, drugs or ventilation",
    "artefact": "Measurement or charting error",
    "no_cause": "Nothing in the chart explains it",
    "label_wrong": "The label may be wrong",
}


class Stratum(Model):
    """The stays that share a rule's label and a model's flag, and how many were drawn and read."""

    rule_septic: bool
    flagged: bool
    stays: int
    drawn: int
    settled: int | None = None
    septic: int | None = Field(None, description="Of the settled stays, by the readers.")


class Sample(Model):
    """A stratified random sample. A stratum's index is 2 * rule_septic + flagged."""

    rule_labels: str
    flag: str | None = Field(description="The model whose alerts split each label's stays.")
    seed: int
    stays: int | None = Field(description="All from which it was drawn.")
    patients: int | None
    strata: tuple[Stratum, ...]


class Pair(Model):
    """How well two readers agree, on the stays that both read."""

    a: str
    b: str
    stays: int
    agreement: float
    cohens_kappa: float | None


class OnsetSpread(Model):
    """Hours from the earliest onset to the latest, where two readers or more gave one."""

    stays: int
    median: float
    upper_quartile: float
    largest: float


@declares_metrics
class Agreement(Model):
    """How well readers agree, over the stays with two reads or more, before arbitration.

    `cannot tell` counts as an answer.
    """

    stays: int | None
    fleiss_kappa: Annotated[
        Estimate, Metric("Fleiss' kappa", range=(-1, 1), style="decimal", rests_on="labels")
    ]
    pairwise_agreement: Annotated[Estimate, Metric("Pairwise agreement", rests_on="labels")]
    pairs: list[Pair]
    onset_spread: OnsetSpread | None


class Adjudication(Model):
    """Who read a label set's stays, under which rule, and how many stays were settled."""

    round: str | None = Field(description="Null for reads that were imported with no round.")
    rule: Rule
    onset_within: int | None
    instruction: str | None = Field(description="What readers were told. It is in no copy.")
    simulated: bool
    readers: int
    simulated_readers: int
    arbiters: int
    readers_who_saw_results: int
    imported: bool = Field(description="Whether any read was made outside the viewer.")
    describes: Literal["cohort", "cohort_by_weights", "labelled_stays_only"]
    asked: int | None
    settled_by_readers: int | None
    settled_by_arbiter: int | None
    unsettled: int | None
    agreement: Agreement
    sample: Sample | None


class AlertReview(Model):
    """Why one model's false alerts were wrong. A stay counts once, under its latest tag."""

    false_alert_stays: int
    tags: dict[str, int]
