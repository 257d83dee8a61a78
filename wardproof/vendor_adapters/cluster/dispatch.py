"""The client's side: which worker gets a shard, and what happens when that worker fails."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

from wardproof.schemas.errors import SetupError
from wardproof.vendor_adapters.cluster.errands import Setting
from wardproof.vendor_adapters.cluster.nodes import Connection, Member, WorkerFailed
from wardproof.vendor_adapters.cluster.serialisation import pack
from wardproof.vendor_adapters.pace import NO_HISTORY, TimingHistory
from wardproof.vendor_adapters.runner import Feed, J
from wardproof.vendor_adapters.sandbox.engine import Engine, engine_errors
from wardproof.vendor_adapters.sandbox.process import Stopped
from wardproof.vendor_adapters.shard_outputs import ShardResult

GRACE_SECONDS = 60  # for a worker to come back, once none is left
_MAX_TRIES = 4  # a shard that ends each worker it meets must not go round for ever
_CHUNK = 2**23


@dataclass(frozen=True)
class Cluster:
    """A connection, and the build that a worker must have. `note` hears of each worker used."""

    connection: Connection
    build: str
    say: Callable[[str], None]
    note: Callable[[str], None]

    def mismatch(self, member: Member) -> str | None:
        return (
            f"It has {member.build}, but this machine has {self.build}. Install the same there, "
            "and start it with `wardproof cluster worker`."
            if member.build != self.build
            else None
        )

    def workers(self) -> list[Member]:
        """Return those that can be used. There must be one."""
        members = self.connection.members()
        if usable := [x for x in members if not self.mismatch(x)]:
            return usable
        raise self.no_workers({x: str(self.mismatch(x)) for x in members})

    def no_workers(self, causes: dict[Member, str]) -> SetupError:
        return SetupError(
            f"The scheduler at {self.connection.scheduler} has no worker that can be used. Start "
            "one with `wardproof cluster worker`, then repeat the command; finished shards are "
            "kept." + "".join(f"\nWorker {x.address}: {why}" for x, why in causes.items())
        )


class Dispatcher:
    """Runs one vendor's shards on a cluster. `room` says how many a worker takes at once."""

    def __init__(
        self, cluster: Cluster, engine: Engine, setting: Setting, room: Callable[[Member], int]
    ) -> None:
        self.policy, self.stop = setting.policy, threading.Event()
        self._cluster, self._engine, self._setting, self._room = cluster, engine, setting, room
        self._call = cluster.connection.call
        self._choosing = threading.Lock()
        self._busy: Counter[Member] = Counter()
        self._left_out: dict[Member, str] = {}
        self._preparing: dict[Member, threading.Lock] = {}
        self._prepared: set[Member] = set()

    def run_shard(
        self, job: J, feed: Feed[J, Any], *, retry: bool, earlier: TimingHistory = NO_HISTORY
    ) -> tuple[ShardResult, bytes]:
        """Whatever a failed worker had of the shard is void: the next one starts it afresh."""
        losses: list[str] = []
        while len(losses) < _MAX_TRIES:
            with self._place() as member:
                begun = False
                try:
                    self._prepare(member)
                    begun = True
                    result, log = self._errand(
                        member, pack(job), "run_shard", self._setting, feed, retry, earlier
                    )
                    return result, log
                except WorkerFailed as failure:
                    if begun:
                        losses.append(f"\nWorker {member.address}: {failure}")
                    with self._choosing:
                        self._leave_out(member, str(failure))
        raise SetupError(
            f"One shard was lost on {_MAX_TRIES} workers in turn. Check their memory, then repeat "
            f"the command with a lower --jobs; finished shards are kept.{''.join(losses)}"
        )

    @contextmanager
    def _place(self) -> Iterator[Member]:
        """Wait for room on a worker, and hold it."""
        deadline = time.monotonic() + GRACE_SECONDS
        while True:
            with self._choosing:
                usable = self._usable()
                if free := [x for x in usable if self._busy[x] < self._room(x)]:
                    member = min(free, key=lambda x: self._busy[x] / self._room(x))
                    self._busy[member] += 1
                    break
                if usable:
                    deadline = time.monotonic() + GRACE_SECONDS
                elif time.monotonic() >= deadline:
                    raise self._cluster.no_workers(self._left_out)
            if self.stop.wait(0.5):
                raise Stopped
        try:
            yield member
        finally:
            with self._choosing:
                self._busy[member] -= 1

    def _usable(self) -> list[Member]:
        if self.stop.is_set():
            raise Stopped
        members = self._cluster.connection.members()
        for member in members:
            if why := self._cluster.mismatch(member):
                self._leave_out(member, why)
        return [x for x in members if x not in self._left_out]

    def _leave_out(self, member: Member, why: str) -> None:
        if member not in self._left_out:
            self._left_out[member] = why
            self._cluster.say(f"Going on without worker {member.address}. {why}")

    def _prepare(self, member: Member) -> None:
        """See, once, that a worker has both images, and the GPUs and runtime that are granted."""
        with self._preparing.setdefault(member, threading.Lock()):
            if member in self._prepared:
                return
            if member in self._left_out:
                raise WorkerFailed(self._left_out[member])
            for image in (self._setting.holder_image, self._setting.image_id):
                if not self._call(member, "has_image", image):
                    self._cluster.say(f"Sending image {image[:19]} to worker {member.address}")
                    self._errand(member, self._saved(image), "load_image", image)
            self._errand(member, [], "check_grants", self._setting)
            self._cluster.note(member.address)
            self._prepared.add(member)

    def _saved(self, image: str) -> Iterator[bytes]:
        api = self._engine.api
        # The SDK's get_image cannot be closed early.
        url = f"{api.base_url}/v{api.api_version}/images/{image}/get"
        with engine_errors(), api.get(url, stream=True, timeout=api.timeout) as reply:
            reply.raise_for_status()
            while chunk := reply.raw.read(_CHUNK, decode_content=True):
                yield chunk

    def _errand(self, member: Member, parts: Iterable[bytes], method: str, *arguments: Any) -> Any:
        key, parts = secrets.token_hex(8), iter(parts)
        first = next(parts, b"")  # saving an image can take longer than the lease on an errand

        def ask(method: str, *arguments: Any) -> Any:
            if self.stop.is_set():
                raise Stopped
            return self._call(member, method, key, *arguments)

        ask("open", method == "load_image")
        try:
            for part in chain([first], parts):
                for start in range(0, len(part), _CHUNK):
                    ask("receive", part[start : start + _CHUNK])
            ask(method, *arguments)
            while (outcome := ask("outcome")) is None:
                pass
            return outcome
        finally:
            with suppress(WorkerFailed, SetupError):  # the lease then ends it
                if member in self._cluster.connection.members():
                    self._call(member, "close", key)
