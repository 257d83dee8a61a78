"""Keep each client's episode apart, within limits."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from wardproof.schemas.ehr.agent import Action, Observation
from wardproof.tasks.agent.environment.env import Episodes, OutOfTurn, SepsisEnvironment
from wardproof.tasks.agent.environment.server.messages import Refused, Reset


@dataclass(frozen=True)
class Limits:
    message_bytes: int = 2**16
    sessions: int = 64
    idle_seconds: float = 900


class Player:
    """One client's environment. It answers in OpenEnv's form."""

    def __init__(self, episodes: Episodes, synthetic: bool) -> None:
        self._environment, self._about = SepsisEnvironment(episodes), {"synthetic": synthetic}
        self.done = False

    def reset(self, asked: Reset) -> dict[str, Any]:
        with _in_turn():
            return self._result(self._environment.reset(**dict(asked)))

    def step(self, action: Action) -> dict[str, Any]:
        with _in_turn():
            return self._result(self._environment.step(action))

    def state(self) -> dict[str, Any]:
        with _in_turn():
            return self._environment.state.model_dump() | self._about

    def _result(self, observation: Observation) -> dict[str, Any]:
        shown, self.done = observation.model_dump(), observation.done
        beside = {x: shown.pop(x) for x in ("reward", "done")}
        return {"observation": shown, **beside, "metadata": self._about}


@contextmanager
def _in_turn() -> Iterator[None]:
    try:
        yield
    except OutOfTurn as error:
        raise Refused(str(error), "EXECUTION_ERROR", 409) from None


class Sessions:
    """A WebSocket is a session while it is open. Over HTTP, a session has a name."""

    def __init__(
        self,
        begin: Callable[[], Player],
        limits: Limits,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._begin, self._limits, self._clock = begin, limits, clock
        self._named: dict[str, tuple[Player, float]] = {}
        self._connected = 0

    @contextmanager
    def connection(self) -> Iterator[Player]:
        self._make_room()
        self._connected += 1
        try:
            yield self._begin()
        finally:
            self._connected -= 1

    def reset(self, name: str, asked: Reset) -> dict[str, Any]:
        if name in self._named:
            player = self._named[name][0]
        else:
            self._make_room()
            player = self._begin()
        result = player.reset(asked)
        self._named[name] = player, self._clock()
        return result

    def named(self, name: str) -> Player:
        self._forget_idle()
        if name not in self._named:
            raise Refused(
                "This X-Session-Id has no episode: none has begun, or it was idle for "
                f"{self._limits.idle_seconds:g} s. Call reset.",
                "SESSION_ERROR",
                409,
            )
        player = self._named[name][0]
        self._named[name] = player, self._clock()
        return player

    def _forget_idle(self) -> None:
        since = self._clock() - self._limits.idle_seconds
        self._named = {name: x for name, x in self._named.items() if x[1] > since}

    def _make_room(self) -> None:
        """An HTTP session whose episode is over gives way."""
        self._forget_idle()
        if self._connected + len(self._named) < self._limits.sessions:
            return
        if not (over := [name for name, x in self._named.items() if x[0].done]):
            message = f"All {self._limits.sessions} sessions are in use. Close or finish one."
            raise Refused(message, "CAPACITY_REACHED", 503)
        del self._named[over[0]]
