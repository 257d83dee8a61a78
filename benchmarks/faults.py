"""Nothing lost: kill, starve, cut off, crowd and damage validations, then repeat the command.

Run it as `python -m benchmarks.faults`. It needs Docker, and `unshare` for a mount namespace of its
own. The seed fixes each fault's place, as a share of an undisturbed command's time or space.
"""

import argparse
import json
import multiprocessing.connection
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from tests.cable import Cable
from tests.support import write_cohort
from wardproof.catalog.session import Session
from wardproof.cli.main import main as wardproof
from wardproof.files.atomic import PARTIAL_GLOB
from wardproof.pipeline.vendors import BUNDLED, find_vendor
from wardproof.reports.signing import verify
from wardproof.store.audit import first_broken_entry
from wardproof.vendor_adapters.sandbox.engine import OWNER_LABEL, connect

STAYS = 40
MODELS = ("sirs", "vitals")  # one is fed by the hour, and one gets files
FAILED = "FAILED"
SIDE_BY_SIDE = 4  # trials, which spend much of their time waiting for the engine
# What a command says as each phase begins. The last lasts until the command ends.
PHASES = {"import": "Reading", "run": "shards finished", "report": "Scoring"}
# Commands are forked with their libraries loaded, so that no fault is spent on Python's start.
FORKS = multiprocessing.get_context("forkserver")
REAPING = threading.Lock()  # a start reads the status of others, and it can be read only once
LOADED = [
    "tests.support",
    "wardproof.cli.main",
    "wardproof.cli.display",
    "alembic.command",
    "wardproof.pipeline.validate",
    "wardproof.pipeline.backup",
    "wardproof.catalog.ehr_import",
    "wardproof.tasks.risk.task",
    "wardproof.tasks.risk.runner",
    "wardproof.reports.workbook",
    "wardproof.reports.typesetting",
]


def _run_in_child(arguments: list[str], environment: dict[str, str], pipe: Any) -> None:
    """Run a wardproof command in this forked process, with both its streams going to the pipe."""
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(pipe.fileno(), stream)
    sys.stdout, sys.stderr = (os.fdopen(stream, "w", buffering=1) for stream in (1, 2))
    sys.argv = ["wardproof", *arguments]
    wardproof()


class Command:
    """A wardproof command that has started, with its output and the time that each phase began."""

    def __init__(
        self, installation: "Installation", *arguments: object, **environment: str
    ) -> None:
        self.installation = installation
        self.output = ""
        self.times = {}
        environment |= {
            f"WARDPROOF_{folder.upper()}": str(installation.root / folder)
            for folder in ("workspace", "keys")
        }
        read_end, write_end = FORKS.Pipe(duplex=False)
        self.process = FORKS.Process(
            target=_run_in_child, args=([*map(str, arguments)], environment, write_end)
        )
        with REAPING:
            self.process.start()
        self._lines = os.fdopen(os.dup(read_end.fileno()))
        write_end.close()

    def read_until(self, words: str | None) -> None:
        """Read the output up to a line with these words, or to its end."""
        for line in self._lines:
            self.output += line
            for phase, first_words in PHASES.items():
                if first_words in line:
                    self.times.setdefault(phase, time.time())
            tokens = self.installation.root.glob("*/owners/containers/*.token")
            self.installation.owners |= {token.stem for token in tokens}
            if words and words in line:
                return

    def end(self, *allowed: int) -> int:
        """Wait for the command and return its status, which must be one of `allowed`, or else 0."""
        self.read_until(None)
        multiprocessing.connection.wait([self.process.sentinel])
        with REAPING:
            self.process.join()
        self._lines.close()
        status = self.process.exitcode
        assert status in (allowed or (0,)), f"status {status}: {self.output}"
        assert "Traceback" not in self.output, self.output
        return status


class Installation:
    """A workspace, its keys and its reports, for one model."""

    def __init__(self, inputs: Path, root: Path, model: str, seed: str = "") -> None:
        self.random = random.Random(seed)
        self.inputs = inputs
        self.root = root
        self.model = model
        self.owners = set()

    def importing(self) -> Command:
        """Start the import of the stays."""
        return Command(self, "cohort", "import", self.inputs / "stays", "--name", "ward")

    def validating(self, out: str = "out", **environment: str) -> Command:
        """Start a validation of the model, whose report goes to the folder `out`."""
        vendor = self.inputs / f"{self.model}.yaml"
        plan = self.inputs / "plan.yaml"
        options = ["--vendor", vendor, "--plan", plan, "--out", self.root / out, "--jobs", 2]
        return Command(self, "validate", "--cohort", "ward", *options, **environment)

    def results(self, out: str = "out") -> Any:
        """Return all of metrics.json and the row-level results, but what each run draws anew."""
        assert verify(self.root / out).problems == []
        metrics = json.loads((self.root / out / "metrics.json").read_text())
        vendor = metrics["vendors"][self.model]
        del vendor["audit"], vendor["provenance"]["run_hash"]
        return metrics, (self.root / out / "results" / f"{self.model}.json").read_bytes()

    def check(self, expected: Any, out: str = "out") -> None:
        """Assert that the results are as expected, nothing is left, and the audit log holds."""
        assert self.results(out) == expected, "the figures differ"
        leftovers = [*self.root.rglob(PARTIAL_GLOB), *self.root.glob("workspace/unfinished/*")]
        leftovers += [*self.root.glob("workspace/owners/*/*.token"), *self.root.glob("keys/tmp*")]
        api = connect().api
        for owner in self.owners:
            filters = {"label": f"{OWNER_LABEL}={owner}"}
            leftovers += api.containers(all=True, filters=filters)
            leftovers += api.volumes(filters=filters)["Volumes"] or []
        assert self.owners, "no run was seen"
        assert not leftovers, f"left behind: {leftovers}"
        assert (
            first_broken_entry(Session(self.root / "workspace").workspace.audit.entries()) is None
        )


class Suite:
    """The inputs, the results of undisturbed commands, and a method for each kind of fault."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.folder = folder
        self.seed = seed
        self.expected = {}
        self.seconds = {}
        self.bytes = 0
        write_cohort(folder / "stays", STAYS)
        (folder / "plan.yaml").write_text("resamples: 100\n")
        for model in MODELS:
            name = f"reference-{model}"
            overrides = {
                "name": model,
                "image": find_vendor(Session(folder / "images"), name).image_id,
            }
            manifest = yaml.safe_load(BUNDLED[name].read_text()) | overrides
            (folder / f"{model}.yaml").write_text(yaml.safe_dump(manifest))
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:  # twice each, and as crowded as the trials
            installations = [
                Installation(folder, folder / f"{model}{suffix}", model)
                for model in MODELS
                for suffix in ("", "-again")
            ]
            list(pool.map(self._undisturbed, installations))
        for installation in installations:
            installation.check(self.expected[installation.model])

    def _undisturbed(self, installation: Installation) -> None:
        """Run with no fault, and record the results, each phase's seconds and the space used."""
        importing = installation.importing()
        importing.end()
        seconds = {"import": time.time() - importing.times["import"]}
        validating = installation.validating()
        validating.end()
        seconds["report"] = time.time() - validating.times["report"]
        seconds["run"] = validating.times["report"] - validating.times["run"]
        self.seconds[installation.model] = seconds
        self.expected[installation.model] = installation.results()
        self.bytes = sum(
            path.stat().st_blocks * 512 for path in installation.root.rglob("*") if path.is_file()
        )

    def trials(self, name: str, count: int) -> Counter[str]:
        """Count outcomes until the fault has struck `count` times. A miss is not counted."""
        counts = Counter[str]()
        next_number = 0
        most_per_trial = len(PHASES) if name == "kills" else 1
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            while (remaining := count - counts.total()) > 0:
                shares = [
                    min(most_per_trial, remaining - assigned)
                    for assigned in range(0, remaining, most_per_trial)
                ]
                numbers = range(next_number, next_number + len(shares))
                next_number += len(shares)
                for outcomes in pool.map(partial(self._trial, name), numbers, shares):
                    counts.update(outcomes)
                    print(f"Of {count}: {dict(counts)}", file=sys.stderr, flush=True)
        return counts

    def _trial(self, name: str, number: int, share: int) -> list[str]:
        """Run one trial in a new workspace, and return the faults that struck, or FAILED."""
        root = self.folder / f"{name}-{number}"
        model = MODELS[number % len(MODELS)]
        installation = Installation(self.folder, root, model, f"{self.seed} {name} {number}")
        fault: Callable[[Installation], list[str]] = getattr(self, name)
        root.mkdir()
        try:
            return self.kills(installation, share) if name == "kills" else fault(installation)
        except AssertionError as error:
            print(f"{FAILED} {root.name}: {error}", flush=True)
            return [FAILED]
        finally:
            for owner in installation.owners:
                connect().sweep(owner)
            shutil.rmtree(root)

    def _wait(self, command: Command, phase: str) -> None:
        """Wait until a random moment of this phase."""
        command.read_until(PHASES[phase])
        installation = command.installation
        time.sleep(installation.random.random() * self.seconds[installation.model][phase])

    def kills(self, installation: Installation, most: int) -> list[str]:
        """Kill a command in each phase, up to `most` times.

        After each kill the command is repeated, and must get through the phase that was cut.
        """
        struck = []
        for phase in PHASES:
            if len(struck) < most:
                command = (
                    installation.importing() if phase == "import" else installation.validating()
                )
                self._wait(command, phase)
                command.process.kill()
                reached = None
                if command.end(0, -9):
                    reached = max(command.times, key=command.times.get)
                    struck.append(f"kill -9 in {reached}")
                # The machine's load changes, so keep the span just longer than the phase.
                self.seconds[installation.model][phase] *= 1.03 if reached == phase else 0.8
            if phase == "import":
                installation.importing().end()
        installation.validating().end()
        installation.check(self.expected[installation.model])
        return struck

    def disk(self, installation: Installation) -> list[str]:
        """Run on a disk of a random, small size, then enlarge it and repeat what failed."""

        def mount(options: str) -> None:
            subprocess.run(
                ["mount", "-t", "tmpfs", "-o", options, "tmpfs", installation.root], check=True
            )

        mount(f"size={installation.random.randrange(4096, self.bytes)}")
        try:
            struck = []
            for name, start in (
                ("import", installation.importing),
                ("validate", installation.validating),
            ):
                command = start()
                if command.end(0, 2):
                    cause = command.output.splitlines()[-1]
                    assert "No space left" in cause or "disk is full" in cause, cause
                    assert str(installation.root) in cause, cause
                    struck.append(f"full disk in {name}")
                    mount("remount,size=64m")
                    start().end()
            installation.check(self.expected[installation.model])
            return struck
        finally:
            subprocess.run(["umount", installation.root], check=True)

    def engine(self, installation: Installation) -> list[str]:
        """Cut the connection to Docker during a run, for an instant or for good."""
        installation.importing().end()
        brief = installation.random.random() < 0.5
        with Cable(connect().address) as cable:
            command = installation.validating(DOCKER_HOST=cable.host)
            self._wait(command, "run")
            cable.plugged = brief
            cable.cut()
            struck = command.end(0, 2)
            if struck:
                assert "The Docker engine failed" in command.output.splitlines()[-1], command.output
        installation.validating().end()
        installation.check(self.expected[installation.model])
        return [f"engine lost {'for an instant' if brief else 'for good'}"] if struck else []

    def crowd(self, installation: Installation) -> list[str]:
        """Run two commands at once.

        Both import into a new workspace, then validate the same model or one each.
        """
        model = installation.random.choice(MODELS)
        out = installation.random.choice(["out", "other"])
        other = Installation(self.folder, installation.root, model)
        other.owners = installation.owners
        for command in [installation.importing(), other.importing()]:
            command.end()
        for command in [installation.validating(), other.validating(out)]:
            command.end()
        if out == "out":  # the later report stands, whole
            last = (
                installation
                if (installation.root / f"out/results/{installation.model}.json").exists()
                else other
            )
            last.check(self.expected[last.model])
        else:
            installation.check(self.expected[installation.model])
            other.check(self.expected[model], out)
        return ["two at once"]

    def damage(self, installation: Installation) -> list[str]:
        """Damage or remove a stored artefact, see it refused, and mend it from a backup."""
        shutil.copytree(self.folder / installation.model, installation.root, dirs_exist_ok=True)
        installation.owners.add("none")  # no container is started
        backup = installation.root / "backup.tar"
        Command(installation, "backup", backup).end()
        path = installation.random.choice(
            sorted(installation.root.glob("workspace/artefacts/*.parquet"))
        )
        data = bytearray(path.read_bytes())
        how = installation.random.choice(["flip", "cut", "remove"])
        offset = installation.random.randrange(len(data))
        data[offset] ^= 1
        path.unlink()
        if how != "remove":
            path.write_bytes(data if how == "flip" else data[:offset])
        command = installation.validating()
        command.end(2)
        assert f"{path} is missing or damaged" in command.output, command.output
        Command(installation, "restore", backup, "--mend").end()
        installation.validating().end()
        installation.check(self.expected[installation.model])
        return ["damaged artefact"]


def main() -> None:
    """Start again in a mount namespace, run the trials, and exit with 1 if any failed."""
    sizes = {"disk": 8, "engine": 8, "crowd": 4, "damage": 4, "kills": 100}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=8)
    for name, count in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=count, help=f"default: {count}")
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.unshared:
        again = [sys.executable, "-m", "benchmarks.faults", "--unshared", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", *again])
    FORKS.set_forkserver_preload(LOADED)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        suite = Suite(Path(folder), options.seed)
        for name in sizes:
            counts = suite.trials(name, getattr(options, name))
            failures += counts.pop(FAILED, 0)
            for fault, count in sorted(counts.items()):
                print(f"{fault}: {count} recovered", flush=True)
    sys.exit(f"{failures} trials failed" if failures else 0)


if __name__ == "__main__":
    main()
