"""Practice episodes as data, so that a bundle plays them with no cohort and no numpy."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from wardproof.schemas.ehr.agent import Level
from wardproof.tasks.agent.environment.env import Episode, Episodes
from wardproof.tasks.agent.environment.replay import Chart
from wardproof.tasks.agent.environment.rewards import Stakes

EPISODES_FILE = "synthetic_episodes.json"


class Recorded(BaseModel):
    """Synthetic practice episodes: each one's chart, and its stakes under each task."""

    synthetic: Literal[True]
    charts: list[Chart]
    stakes: dict[Level, list[Stakes | None]]

    @classmethod
    def of_synthetic(cls, episodes: Episodes) -> Self:
        """Record every episode under every task. The caller vouches that they are synthetic."""
        numbers = range(len(episodes))
        by_task = {
            task: [episodes.episode(number, task) for number in numbers] for task in episodes.tasks
        }
        charts = [episode.chart for episode in by_task["easy"]]
        stakes = {task: [episode.stakes for episode in by_task[task]] for task in by_task}
        return cls(synthetic=True, charts=charts, stakes=stakes)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read the episodes of the bundle in this folder."""
        return cls.model_validate_json((folder / EPISODES_FILE).read_bytes())

    @property
    def tasks(self) -> tuple[Level, ...]:
        """The tasks that were recorded."""
        return tuple(self.stakes)

    @property
    def practice(self) -> bool:
        """Recorded episodes always give rewards."""
        return True

    def __len__(self) -> int:
        return len(self.charts)

    def episode(self, number: int, task: Level) -> Episode:
        """Return the episode with this number, counting from 0."""
        return Episode(self.charts[number], self.stakes[task][number])
