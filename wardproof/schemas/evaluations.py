"""The evaluation object of whichever task."""

from wardproof.schemas.evaluation import Evaluation
from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation
from wardproof.tasks.nodules.schemas.evaluation import NoduleEvaluation

AnyEvaluation = Evaluation | NoduleEvaluation | AgentEvaluation
