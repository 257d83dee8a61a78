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
    synthetic: Literal[True]
    charts: list[Chart]
    stakes: dict[Level, list[Stakes | None]]

    @classmethod
    def of_synthetic(cls, episodes: Episodes) -> Self:
        whole = {x: [episodes.episode(n, x) for n in range(len(episodes))] for x in episodes.tasks}
        stakes = {task: [x.stakes for x in own] for task, own in whole.items()}
        return cls(synthetic=True, charts=[x.chart for x in whole["easy"]], stakes=stakes)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / EPISODES_FILE).read_bytes())

    @property
    def tasks(self) -> tuple[Level, ...]:
        return tuple(self.stakes)

    @property
    def practice(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self.charts)

    def episode(self, number: int, task: Level) -> Episode:
        return Episode(self.charts[number], self.stakes[task][number])
