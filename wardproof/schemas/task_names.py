"""The names of the tasks, as a manifest's `task` spells them. It imports nothing heavy."""

from typing import Literal

TaskName = Literal["sepsis", "nodules", "agent"]
