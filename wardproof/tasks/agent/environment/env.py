"""The environment: `reset`, `step` and `state`, over logged stays, one episode at a time."""

import random
import uuid
from dataclasses import dataclass
from typing import Protocol

from wardproof.schemas.ehr.agent import Action, Lab, Level, Observation, Practice, State
from wardproof.tasks.agent.environment.replay import Chart, bedside
from wardproof.tasks.agent.environment.rewards import Rewards, Stakes


class OutOfTurn(ValueError):
    """The caller asked for what cannot be done. The episode, if there is one, is unchanged."""


@dataclass(frozen=True)
class Episode:
    """Only a practice episode has `stakes`."""

    chart: Chart
    stakes: Stakes | None = None


class Episodes(Protocol):
    """In practice mode, episodes 2n and 2n + 1 are a pair, in an order that tells nothing."""

    @property
    def tasks(self) -> tuple[Level, ...]: ...

    @property
    def practice(self) -> bool: ...

    def __len__(self) -> int: ...

    def episode(self, number: int, task: Level) -> Episode: ...


class SepsisEnvironment:
    def __init__(self, episodes: Episodes) -> None:
        self.episodes = episodes
        self._play: _Play | None = None

    def reset(
        self,
        *,
        seed: int | None = None,
        episode_id: str | None = None,
        task: str = "easy",
        episode: int | None = None,
    ) -> Observation:
        """Begin the episode of this number, or else one that the seed picks, or else any."""
        offered, count = self.episodes.tasks, len(self.episodes)
        if task not in offered:
            why = " The others need a cohort with treatments and outcomes." * (len(offered) == 1)
            raise OutOfTurn(f"Give one of these tasks: {', '.join(offered)}.{why}")
        number = random.Random(seed).randrange(count) if episode is None else episode
        if not 0 <= number < count:
            raise OutOfTurn(f"Give an episode from 0 to {count - 1}.")
        level = offered[offered.index(task)]
        chosen = self.episodes.episode(number, level)
        self._play = _Play(chosen, episode_id or str(uuid.uuid4()), level)
        return self._play.observe()

    def step(self, action: Action) -> Observation:
        """A requested lab shows from the next observation on. The patient never responds."""
        play = self._playing()
        if play.done:
            raise OutOfTurn("This episode is over. Call reset.")
        if (lab := action.lab) and lab not in play.requested:
            play.requested.append(lab)
        reward, practice = play.rewards.of(play.steps, action) if play.rewards else (None, None)
        play.steps += 1
        return play.observe(reward, practice)

    @property
    def state(self) -> State:
        play = self._playing()
        return State(
            episode_id=play.episode_id,
            step_count=play.steps,
            task=play.task,
            hour=play.chart.first_hour + play.row,
            requested_labs=play.requested,
            done=play.done,
        )

    def _playing(self) -> "_Play":
        if not self._play:
            raise OutOfTurn("No episode has begun. Call reset.")
        return self._play


class _Play:
    def __init__(self, episode: Episode, episode_id: str, task: Level) -> None:
        self.chart, self.episode_id, self.task, self.steps = episode.chart, episode_id, task, 0
        self.rewards = Rewards(episode.chart, episode.stakes) if episode.stakes else None
        self.requested: list[Lab] = []

    @property
    def done(self) -> bool:
        return self.steps == len(self.chart.rows)

    @property
    def row(self) -> int:
        return self.steps - self.done

    def observe(self, reward: float | None = None, practice: Practice | None = None) -> Observation:
        row = self.row
        shown = bedside(self.chart.first_hour + row, self.chart.rows[row], self.requested)
        shown.update(done=self.done, reward=reward, practice=practice)
        return Observation.model_validate(shown)
