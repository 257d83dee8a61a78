"""The fields of this task's evaluation that a copy for sharing may hold, beside its metrics."""

from wardproof.reports.allow_list import ShareableFields
from wardproof.tasks.agent.schemas.evaluation import (
    AgentEvaluation,
    AgentModelEvaluation,
    EpisodeSummary,
)
from wardproof.tasks.agent.schemas.metrics import AgentMetrics
from wardproof.tasks.agent.schemas.off_policy import OffPolicy

SHAREABLE_FIELDS: ShareableFields = {
    AgentEvaluation: "vendors baselines comparisons",
    EpisodeSummary: "tasks",
    AgentModelEvaluation: "unscored_stays unscored_hours look_ahead off_policy",
    AgentMetrics: "safety agreement",
    OffPolicy: "horizon effective_sample_size hidden_odds_ratio not_estimable",
}
