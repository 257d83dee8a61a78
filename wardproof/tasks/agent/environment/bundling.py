"""The files of a bundle that runs without wardproof: our own modules, and episodes as data."""

from collections.abc import Iterator
from pathlib import Path

from wardproof.tasks.agent.environment.recorded import EPISODES_FILE, Recorded

_PACKAGE = Path(__file__).parents[3]
_TOP_LEVEL_FILES = (
    "Dockerfile",
    "README.md",
    "inference.py",
    "openenv.yaml",
    "requirements.txt",
    "server.py",
)
_MODULES = (
    "schemas/ehr/agent.py",
    "tasks/agent/environment/recorded.py",
    "tasks/agent/environment/replay.py",
    "tasks/agent/environment/rewards.py",
    "tasks/agent/environment/env.py",
    "tasks/agent/environment/server/*.py",
    "reference/staged/policy.py",
)


def bundle_files(episodes: Recorded) -> Iterator[tuple[Path, bytes]]:
    """Yield the path and content of each file in a bundle that plays these episodes."""
    yield Path(EPISODES_FILE), episodes.model_dump_json().encode()
    for name in _TOP_LEVEL_FILES:
        yield Path(name), (Path(__file__).with_name("bundle") / name).read_bytes()
    # This makes it a package of its own, which an installed wardproof cannot stand in for.
    yield Path("wardproof/__init__.py"), b'"""The part of wardproof that plays episodes."""\n'
    for pattern in _MODULES:
        for path in _PACKAGE.glob(pattern):
            yield "wardproof" / path.relative_to(_PACKAGE), path.read_bytes()
