"""The agent task's entry in the registry of pages."""

from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation
from wardproof.viewer.pages.agent import results
from wardproof.viewer.pages.agent.cases import AgentCasePages
from wardproof.viewer.pages.base import TaskPages


class AgentPages(TaskPages[AgentEvaluation]):
    """The pages for sepsis agents. Their stays are read in the risk task's rounds."""

    views = staticmethod(results.views)
    cases = AgentCasePages()
