"""Find a task by its name. Each is imported when first asked for, so commands start quickly."""

from functools import cache

import orjson

from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.schemas.task_names import TaskName
from wardproof.tasks.base import AnyTask
from wardproof.tasks.base_review import AnyReview


@cache
def task_named(name: TaskName) -> AnyTask:
    """Return how a task is scored and reported. mypy fails if a name has no case here."""
    match name:
        case "sepsis":
            from wardproof.tasks.risk.task import RiskTask

            return RiskTask()
        case "nodules":
            from wardproof.tasks.nodules.task import NoduleTask

            return NoduleTask()
        case "agent":
            from wardproof.tasks.agent.task import AgentTask

            return AgentTask()


@cache
def review_for(name: TaskName) -> AnyReview:
    """Return how clinicians read the cases of a cohort, given its default task."""
    match name:
        case "sepsis":
            from wardproof.tasks.risk.review.review import StayReview

            return StayReview()
        case "nodules":
            from wardproof.tasks.nodules.review.review import ScanReview

            return ScanReview()
    raise LookupError(f"No kind of cohort has {name} as its default task.")


def read_evaluation(metrics: bytes) -> AnyEvaluation:
    """Return what a `metrics.json` holds, whatever its task."""
    model: type[AnyEvaluation] = task_named(orjson.loads(metrics)["task"]).evaluation
    return model.model_validate_json(metrics)
