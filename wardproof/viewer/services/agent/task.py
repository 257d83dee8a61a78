"""The agent task's entry in the registry of services."""

from wardproof.viewer.services.base import TaskServices


class AgentServices(TaskServices):
    """Agents need no routes, and no read form: their stays are read under the risk task."""
