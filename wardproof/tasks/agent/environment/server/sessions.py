"""Keep each client's episode apart, within limits."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from wardproof.schemas.ehr.agent import Action, Observation
from wardproof.tasks.agent.environment.env import Episodes, OutOfTurn, SepsisEnvironment
from wardproof.tasks.agent.environment.server.messages import Refused, Reset


@dataclass(frozen=True)
class Limits:
    """The largest message, the most sessions at once, and how long one may be idle."""

    message_bytes: int = 2**16
    sessions: int = 64
    idle_seconds: float = 900


class Player:
    """One client's environment. It answers in OpenEnv's form."""

    def __init__(self, episodes: Episodes, synthetic: bool) -> None:
        self._environment = SepsisEnvironment(episodes)
        self._metadata = {"synthetic": synthetic}
        self.done = False

    def reset(self, request: Reset) -> dict[str, Any]:
        """Begin an episode, and return its first observation."""
        with _refusing_out_of_turn():
            return self._result(self._environment.reset(**dict(request)))

    def step(self, action: Action) -> dict[str, Any]:
        """Take an action, and return the next observation."""
        with _refusing_out_of_turn():
            return self._result(self._environment.step(action))

    def state(self) -> dict[str, Any]:
        """Return where the episode stands."""
        with _refusing_out_of_turn():
            return self._environment.state.model_dump() | self._metadata

    def _result(self, observation: Observation) -> dict[str, Any]:
        self.done = observation.done
        fields = observation.model_dump()
        reward = fields.pop("reward")
        done = fields.pop("done")
        return {"observation": fields, "reward": reward, "done": done, "metadata": self._metadata}


@contextmanager
def _refusing_out_of_turn() -> Iterator[None]:
    try:
        yield
    except OutOfTurn as error:
        raise Refused(str(error), "EXECUTION_ERROR", 409) from None


class _HttpSession(NamedTuple):
    player: Player
    last_used: float


class Sessions:
    """The server's sessions, up to a limit.

    A WebSocket is a session while it is open. Over HTTP, a session has a name.
    """

    def __init__(
        self,
        new_player: Callable[[], Player],
        limits: Limits,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._new_player = new_player
        self._limits = limits
        self._clock = clock
        self._named: dict[str, _HttpSession] = {}
        self._connected = 0

    @contextmanager
    def connection(self) -> Iterator[Player]:
        """Hold a session for as long as a WebSocket is open."""
        self._make_room()
        self._connected += 1
        try:
            yield self._new_player()
        finally:
            self._connected -= 1

    def reset(self, name: str, request: Reset) -> dict[str, Any]:
        """Begin an episode in the HTTP session of this name, which is made if need be."""
        if name in self._named:
            player = self._named[name].player
        else:
            self._make_room()
            player = self._new_player()
        result = player.reset(request)
        self._named[name] = _HttpSession(player, self._clock())
        return result

    def player_named(self, name: str) -> Player:
        """Return the player of an HTTP session, and note that it is in use."""
        self._forget_idle()
        if name not in self._named:
            raise Refused(
                "This X-Session-Id has no episode: none has begun, or it was idle for "
                f"{self._limits.idle_seconds:g} s. Call reset.",
                "SESSION_ERROR",
                409,
            )
        player = self._named[name].player
        self._named[name] = _HttpSession(player, self._clock())
        return player

    def _forget_idle(self) -> None:
        since = self._clock() - self._limits.idle_seconds
        self._named = {
            name: session for name, session in self._named.items() if session.last_used > since
        }

    def _make_room(self) -> None:
        """Make sure that one more session fits. An HTTP one that has finished gives way."""
        self._forget_idle()
        if self._connected + len(self._named) < self._limits.sessions:
            return
        finished = [name for name, session in self._named.items() if session.player.done]
        if not finished:
            message = f"All {self._limits.sessions} sessions are in use. Close or finish one."
            raise Refused(message, "CAPACITY_REACHED", 503)
        del self._named[finished[0]]
