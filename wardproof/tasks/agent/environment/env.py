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
    """One stay's chart, to be played. Only a practice episode has `stakes`."""

    chart: Chart
    stakes: Stakes | None = None


class Episodes(Protocol):
    """A numbered collection of episodes.

    In practice mode, episodes 2n and 2n + 1 are a pair, in an order that tells nothing.
    """

    @property
    def tasks(self) -> tuple[Level, ...]:
        """The tasks that these episodes can be played under."""

    @property
    def practice(self) -> bool:
        """Whether the episodes give rewards."""

    def __len__(self) -> int: ...

    def episode(self, number: int, task: Level) -> Episode:
        """Return the episode with this number, counting from 0."""


class SepsisEnvironment:
    """Replays a logged stay to an agent, which takes one action in each hour."""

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
        offered = self.episodes.tasks
        if task not in offered:
            message = f"Give one of these tasks: {', '.join(offered)}."
            if len(offered) == 1:
                message += " The others need a cohort with treatments and outcomes."
            raise OutOfTurn(message)
        count = len(self.episodes)
        number = random.Random(seed).randrange(count) if episode is None else episode
        if not 0 <= number < count:
            raise OutOfTurn(f"Give an episode from 0 to {count - 1}.")
        level = offered[offered.index(task)]
        chosen = self.episodes.episode(number, level)
        self._play = _Play(chosen, episode_id or str(uuid.uuid4()), level)
        return self._play.observe()

    def step(self, action: Action) -> Observation:
        """Take this hour's action, and return the next observation.

        A requested lab shows from the next observation on. The patient never responds.
        """
        play = self._current_play()
        if play.done:
            raise OutOfTurn("This episode is over. Call reset.")
        lab = action.lab
        if lab and lab not in play.requested:
            play.requested.append(lab)
        reward, practice = (
            play.rewards.for_step(play.steps, action) if play.rewards else (None, None)
        )
        play.steps += 1
        return play.observe(reward, practice)

    @property
    def state(self) -> State:
        """Where the episode stands, and what the agent has done in it."""
        play = self._current_play()
        return State(
            episode_id=play.episode_id,
            step_count=play.steps,
            task=play.task,
            hour=play.chart.first_hour + play.row,
            requested_labs=play.requested,
            done=play.done,
        )

    def _current_play(self) -> "_Play":
        if not self._play:
            raise OutOfTurn("No episode has begun. Call reset.")
        return self._play


class _Play:
    """An episode in progress."""

    def __init__(self, episode: Episode, episode_id: str, task: Level) -> None:
        self.chart = episode.chart
        self.episode_id = episode_id
        self.task = task
        self.steps = 0
        self.rewards = Rewards(episode.chart, episode.stakes) if episode.stakes else None
        self.requested: list[Lab] = []

    @property
    def done(self) -> bool:
        return self.steps == len(self.chart.rows)

    @property
    def row(self) -> int:
        """The chart's row that is on show. Once the episode is over, it is the last one again."""
        return self.steps - 1 if self.done else self.steps

    def observe(self, reward: float | None = None, practice: Practice | None = None) -> Observation:
        row = self.row
        fields = bedside(self.chart.first_hour + row, self.chart.rows[row], self.requested)
        fields.update(done=self.done, reward=reward, practice=practice)
        return Observation.model_validate(fields)
