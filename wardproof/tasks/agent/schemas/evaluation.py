"""The evaluation object of the task `agent`. A count is null where a copy withholds it."""

from typing import Literal

from pydantic import Field

from wardproof.schemas.base import Model
from wardproof.schemas.ehr.agent import Level
from wardproof.schemas.ehr.summary import StayEvaluation
from wardproof.schemas.evaluation import AnyModelEvaluation, Comparison
from wardproof.schemas.metrics import CellPatients
from wardproof.tasks.agent.schemas.metrics import AgentMetrics, Suspicion
from wardproof.tasks.agent.schemas.off_policy import OffPolicy
from wardproof.tasks.agent.schemas.plan import AgentCriterion, AgentPlan


class AgentModelEvaluation(AnyModelEvaluation[AgentCriterion], AgentMetrics):
    """One vendor or baseline. Vendors are ranked by the mean of their signed scores."""

    unscored_stays: int | None = Field(description="Stays with an invalid or late action.")
    unscored_hours: int | None = Field(description="They count as `monitor`, with no suspicion.")
    look_ahead: Literal["impossible"] = "impossible"
    off_policy: OffPolicy | None = Field(description="Null with no treatments or outcomes.")
    groups: dict[str, dict[str, Suspicion]] = Field(description="By attribute, then value.")

    unit = "hour"


class EpisodeSummary(Model):
    """What the scores rest on."""

    tasks: tuple[Level, ...]
    pairs: int | None
    hours: int | None = Field(description="Graded, on each side.")
    unpaired_septic_stays: int | None
    never_septic_stays: int | None = Field(description="Fewer than the pairs, if some serve twice.")
    began_apart: int | None = Field(description="Pairs whose records began at different hours.")
    cell_patients: CellPatients


class AgentEvaluation(StayEvaluation):
    """Everything that a report on agents shows, as `metrics.json` holds it."""

    task: Literal["agent"] = "agent"
    plan: AgentPlan
    episodes: EpisodeSummary
    vendors: dict[str, AgentModelEvaluation]
    baselines: dict[str, AgentModelEvaluation]
    comparisons: list[Comparison]

    failure_rule = "One that gives no valid action in over {limit} of hours fails."
    terminal_metrics = ("scores.easy", "scores.medium", "scores.hard")
