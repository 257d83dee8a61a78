"""Find a task's services by the task's name."""

from wardproof.schemas.task_names import TaskName
from wardproof.viewer.services.agent.task import AgentServices
from wardproof.viewer.services.base import TaskServices
from wardproof.viewer.services.nodules.task import NoduleServices
from wardproof.viewer.services.risk.task import RiskServices

TASK_SERVICES: dict[TaskName, TaskServices] = {
    "sepsis": RiskServices(),
    "nodules": NoduleServices(),
    "agent": AgentServices(),
}


def services_for(task: TaskName) -> TaskServices:
    """Return a task's services, or the defaults if it has none."""
    return TASK_SERVICES.get(task, TaskServices())
