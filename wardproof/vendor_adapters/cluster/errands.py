"""The worker's side. An errand, such as an image or a shard, is sent, begun and asked after."""

import io
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import IO, Any

from wardproof.schemas.errors import SetupError
from wardproof.schemas.limits import SandboxPolicy
from wardproof.vendor_adapters.cluster.serialisation import unpack
from wardproof.vendor_adapters.pace import NO_HISTORY, TimingHistory
from wardproof.vendor_adapters.runner import Feed, run_shard
from wardproof.vendor_adapters.sandbox import images
from wardproof.vendor_adapters.sandbox.containers import DockerSandbox
from wardproof.vendor_adapters.sandbox.engine import Engine, engine_errors
from wardproof.vendor_adapters.sandbox.grants import check_grants
from wardproof.vendor_adapters.sandbox.process import Stopped
from wardproof.vendor_adapters.shard_outputs import ShardResult

LEASE_SECONDS = 120  # an errand that nobody asks after is ended: its client was killed
MOST_AT_ONCE = 256
_POLL_SECONDS, _CLOSE_SECONDS = 1, 20


@dataclass(frozen=True)
class Setting:
    """What all the shards of a run share."""

    image_id: str
    holder_image: str
    policy: SandboxPolicy
    serving: bool = False  # whether the vendor is a server, reached through a relay


@dataclass
class _Errand:
    received: IO[bytes]
    asked: float = field(default_factory=time.monotonic)
    stop: threading.Event = field(default_factory=threading.Event)
    work: Future[Any] | None = None


class Errands:
    """Its public methods are what a client calls. `owner` marks this worker's containers."""

    def __init__(self, engine: Engine, owner: str) -> None:
        self.engine, self.owner = engine, owner
        self._open: dict[str, _Errand] = {}
        self._pool = ThreadPoolExecutor(MOST_AT_ONCE)

    def has_image(self, image_id: str) -> bool:
        return images.has_id(self.engine, image_id)

    def open(self, key: str, on_disk: bool) -> None:
        """An image may not fit in memory. A shard never leaves it."""
        self._open[key] = _Errand(tempfile.TemporaryFile() if on_disk else io.BytesIO())  # noqa: SIM115

    def receive(self, key: str, data: bytes) -> None:
        self._renewed(key).received.write(data)

    def load_image(self, key: str, image_id: str) -> None:
        def load(errand: _Errand) -> bool:
            with engine_errors():
                said = list(self.engine.api.load_image(errand.received, quiet=True))
            if not self.has_image(image_id):
                why = next((x["error"] for x in said if "error" in x), "it gave it another ID")
                raise SetupError(
                    f"Its Docker engine has no image {image_id} after loading it: {why}. "
                    "Check its disk, and that both engines use the same image store."
                )
            images.pin(self.engine, image_id)
            return True

        self._begin(key, load)

    def check_grants(self, key: str, setting: Setting) -> None:
        def check(errand: _Errand) -> bool:
            sandbox = self._sandbox(setting, errand)
            check_grants(sandbox, "The client's sandbox.yaml", serving=setting.serving)
            return True

        self._begin(key, check)

    def run_shard(
        self,
        key: str,
        setting: Setting,
        feed: Feed[Any, Any],
        retry: bool,
        earlier: TimingHistory = NO_HISTORY,
    ) -> None:
        def run(errand: _Errand) -> tuple[ShardResult, bytes]:
            with errand.received as file:
                job = unpack(file)
            return run_shard(
                job, feed, self._sandbox(setting, errand), retry=retry, earlier=earlier
            )

        self._begin(key, run)

    def outcome(self, key: str) -> Any:
        """Wait a moment, and return None if the errand is still under way."""
        work = self._renewed(key).work
        assert work, "it has been begun"
        return work.result() if wait([work], _POLL_SECONDS).done else None

    def close(self, key: str, patience: float = _CLOSE_SECONDS) -> None:
        """Forget an errand, and allow it time to remove its containers."""
        if errand := self._open.pop(key, None):
            errand.stop.set()
            if errand.work:
                errand.work.add_done_callback(lambda _: errand.received.close())
                wait([errand.work], patience)
            else:
                errand.received.close()

    def close_forsaken(self, lease: float = LEASE_SECONDS) -> None:
        for key, errand in list(self._open.items()):
            if time.monotonic() - errand.asked >= lease:
                self.close(key, patience=0)

    def shut_down(self) -> None:
        self.close_forsaken(lease=0)
        self._pool.shutdown()

    def _sandbox(self, setting: Setting, errand: _Errand) -> DockerSandbox:
        own = setting.image_id, setting.holder_image, setting.policy
        return DockerSandbox(self.engine, *own, self.owner, errand.stop)

    def _begin(self, key: str, work: Callable[[_Errand], Any]) -> None:
        errand = self._renewed(key)
        errand.received.seek(0)
        errand.work = self._pool.submit(work, errand)

    def _renewed(self, key: str) -> _Errand:
        if not (errand := self._open.get(key)):
            raise Stopped
        errand.asked = time.monotonic()
        return errand
