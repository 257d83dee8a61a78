"""What survival might have been under an agent's treatments.

docs/reference/off-policy.md defines each estimate.
"""

from typing import Annotated, Literal

from pydantic import Field

from wardproof.schemas.base import Model
from wardproof.schemas.declarations import Metric
from wardproof.schemas.metric_catalogue import declares_metrics
from wardproof.schemas.metrics import CellPatients, Estimate

Obstacle = Literal["no_outcomes", "few_alike", "untried", "unbalanced", "few_outcomes"]
NOT_ESTIMABLE: dict[Obstacle, str] = {
    "no_outcomes": "No stay has a known outcome.",
    "few_alike": "Too few patients were treated as the agent would have treated them.",
    "untried": "The agent too often chooses what clinicians never did for such a patient.",
    "unbalanced": "The patients treated as the agent would have do not stand for the whole cohort.",
    "few_outcomes": "Of the patients treated as the agent would have, too few died or survived.",
}


@declares_metrics
class OffPolicy(Model):
    """Survival to discharge. Both estimates are null if there is a reason in `not_estimable`."""

    horizon: int = Field(description="The agent decides at this many of each stay's first hours.")
    stays: int | None = Field(description="Those with a known outcome, which all figures are of.")
    unknown_outcomes: int | None = Field(description="The stays left out.")
    clinicians: Annotated[Estimate, Metric("Survival under clinicians", rests_on="own_cells")] = (
        Field(description="As observed.")
    )
    weighted_importance_sampling: Annotated[
        Estimate, Metric("Survival by weighted importance sampling", rests_on="own_cells")
    ]
    doubly_robust: Annotated[
        Estimate, Metric("Survival by the doubly robust estimate", rests_on="own_cells")
    ]
    effective_sample_size: float | None = Field(description="In patients.")
    hidden_odds_ratio: float = Field(
        1, description="The hidden confounding that the estimates' intervals allow for; 1 is none."
    )
    not_estimable: Obstacle | None
    cell_patients: CellPatients  # those who died, and those who lived
