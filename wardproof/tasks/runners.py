"""Find a task's runner by its name. The viewer may not import this, for runners use containers."""

from functools import cache

from wardproof.schemas.task_names import TaskName
from wardproof.tasks.base_runner import AnyRunner


@cache
def runner_for(name: TaskName) -> AnyRunner:
    """Return how a task's vendors are run. mypy fails if a name has no case here."""
    match name:
        case "sepsis":
            from wardproof.tasks.risk.runner import RiskRunner

            return RiskRunner()
        case "nodules":
            from wardproof.tasks.nodules.runner import NoduleRunner

            return NoduleRunner()
        case "agent":
            from wardproof.tasks.agent.runner import AgentRunner

            return AgentRunner()
