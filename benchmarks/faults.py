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
from wardproof.files.atomic import PARTIAL
from wardproof.pipeline.vendors import BUNDLED, find_vendor
from wardproof.reports.signing import verify
from wardproof.store.audit import first_broken
from wardproof.vendor_adapters.sandbox.engine import OWNER_LABEL, connect

STAYS, MODELS = 40, ("sirs", "vitals")  # one is fed by the hour, and one gets files
FAILED = "FAILED"
SIDE_BY_SIDE = 4  # trials, which spend much of their time waiting for the engine
# What a command says as each phase begins. The last lasts until the command ends.
PHASES = {"import": "Reading", "run": "shards finished", "report": "Scoring"}
# Commands are forked with their libraries loaded, so that no fault is spent on Python's start.
FORKS = multiprocessing.get_context("forkserver")
REAPING = threading.Lock()  # a start reads the status of others, and it can be read only once
LOADED = ["tests.support", "wardproof.cli.main", "wardproof.cli.display", "alembic.command"]
LOADED += [f"wardproof.pipeline.{x}" for x in ("validate", "backup")]
LOADED += [
    "wardproof.catalog.ehr_import",
    "wardproof.tasks.risk.task",
    "wardproof.tasks.risk.runner",
]
LOADED += [f"wardproof.reports.{x}" for x in ("workbook", "typesetting")]


def _command(arguments: list[str], environment: dict[str, str], said: Any) -> None:
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(said.fileno(), stream)
    sys.stdout, sys.stderr = (os.fdopen(x, "w", buffering=1) for x in (1, 2))
    sys.argv = ["wardproof", *arguments]
    wardproof()


class Command:
    def __init__(self, site: "Site", *arguments: object, **environment: str) -> None:
        self.site, self.said, self.times = site, "", {}
        environment |= {f"WARDPROOF_{x.upper()}": str(site.root / x) for x in ("workspace", "keys")}
        ours, theirs = FORKS.Pipe(duplex=False)
        self.process = FORKS.Process(
            target=_command, args=([*map(str, arguments)], environment, theirs)
        )
        with REAPING:
            self.process.start()
        self._lines = os.fdopen(os.dup(ours.fileno()))
        theirs.close()

    def until(self, words: str | None) -> None:
        for line in self._lines:
            self.said += line
            self.times |= {x: time.time() for x in PHASES.keys() - self.times if PHASES[x] in line}
            self.site.owners |= {x.stem for x in self.site.root.glob("*/owners/containers/*.token")}
            if words and words in line:
                return

    def end(self, *allowed: int) -> int:
        self.until(None)
        multiprocessing.connection.wait([self.process.sentinel])
        with REAPING:
            self.process.join()
        self._lines.close()
        status = self.process.exitcode
        assert status in (allowed or (0,)), f"status {status}: {self.said}"
        assert "Traceback" not in self.said, self.said
        return status


class Site:
    """A workspace, its keys and its reports, for one model."""

    def __init__(self, inputs: Path, root: Path, model: str, seed: str = "") -> None:
        self.random = random.Random(seed)
        self.inputs, self.root, self.model, self.owners = inputs, root, model, set()

    def importing(self) -> Command:
        return Command(self, "cohort", "import", self.inputs / "stays", "--name", "ward")

    def validating(self, out: str = "out", **environment: str) -> Command:
        vendor, plan = self.inputs / f"{self.model}.yaml", self.inputs / "plan.yaml"
        options = ["--vendor", vendor, "--plan", plan, "--out", self.root / out, "--jobs", 2]
        return Command(self, "validate", "--cohort", "ward", *options, **environment)

    def figures(self, out: str = "out") -> Any:
        """Return all of metrics.json and the row-level results, but what each run draws anew."""
        assert verify(self.root / out).problems == []
        metrics = json.loads((self.root / out / "metrics.json").read_text())
        del (own := metrics["vendors"][self.model])["audit"], own["provenance"]["run_hash"]
        return metrics, (self.root / out / "results" / f"{self.model}.json").read_bytes()

    def check(self, expected: Any, out: str = "out") -> None:
        assert self.figures(out) == expected, "the figures differ"
        left = [*self.root.rglob(PARTIAL), *self.root.glob("workspace/unfinished/*")]
        left += [*self.root.glob("workspace/owners/*/*.token"), *self.root.glob("keys/tmp*")]
        api = connect().api
        for owner in self.owners:
            own = {"label": f"{OWNER_LABEL}={owner}"}
            left += api.containers(all=True, filters=own)
            left += api.volumes(filters=own)["Volumes"] or []
        assert self.owners, "no run was seen"
        assert not left, f"left behind: {left}"
        assert first_broken(Session(self.root / "workspace").workspace.audit.entries()) is None


class Suite:
    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self.seed = folder, seed
        self.expected, self.seconds, self.bytes = {}, {}, 0
        write_cohort(folder / "stays", STAYS)
        (folder / "plan.yaml").write_text("resamples: 100\n")
        for model in MODELS:
            name = f"reference-{model}"
            own = {"name": model, "image": find_vendor(Session(folder / "images"), name).image_id}
            manifest = yaml.safe_load(BUNDLED[name].read_text()) | own
            (folder / f"{model}.yaml").write_text(yaml.safe_dump(manifest))
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:  # twice each, and as crowded as the trials
            sites = [Site(folder, folder / f"{x}{y}", x) for x in MODELS for y in ("", "-again")]
            list(pool.map(self._undisturbed, sites))
        for site in sites:
            site.check(self.expected[site.model])

    def _undisturbed(self, site: Site) -> None:
        (first := site.importing()).end()
        seconds = {"import": time.time() - first.times["import"]}
        (second := site.validating()).end()
        seconds["report"] = time.time() - second.times["report"]
        seconds["run"] = second.times["report"] - second.times["run"]
        self.seconds[site.model], self.expected[site.model] = seconds, site.figures()
        self.bytes = sum(x.stat().st_blocks * 512 for x in site.root.rglob("*") if x.is_file())

    def trials(self, name: str, count: int) -> Counter[str]:
        """Count outcomes until the fault has struck `count` times. A miss is not counted."""
        counts, number, most = Counter[str](), 0, len(PHASES) if name == "kills" else 1
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            while (left := count - counts.total()) > 0:
                shares = [min(most, left - x) for x in range(0, left, most)]
                numbers = range(number, number := number + len(shares))
                for outcomes in pool.map(partial(self._trial, name), numbers, shares):
                    counts.update(outcomes)
                    print(f"Of {count}: {dict(counts)}", file=sys.stderr, flush=True)
        return counts

    def _trial(self, name: str, number: int, share: int) -> list[str]:
        root, model = self.folder / f"{name}-{number}", MODELS[number % len(MODELS)]
        site = Site(self.folder, root, model, f"{self.seed} {name} {number}")
        fault: Callable[[Site], list[str]] = getattr(self, name)
        root.mkdir()
        try:
            return self.kills(site, share) if name == "kills" else fault(site)
        except AssertionError as error:
            print(f"{FAILED} {root.name}: {error}", flush=True)
            return [FAILED]
        finally:
            for owner in site.owners:
                connect().sweep(owner)
            shutil.rmtree(root)

    def _wait(self, command: Command, phase: str) -> None:
        command.until(PHASES[phase])
        time.sleep(command.site.random.random() * self.seconds[command.site.model][phase])

    def kills(self, site: Site, most: int) -> list[str]:
        """After each kill the command is repeated, and must get through the phase that was cut."""
        struck = []
        for phase in PHASES:
            if len(struck) < most:
                command = site.importing() if phase == "import" else site.validating()
                self._wait(command, phase)
                command.process.kill()
                reached = max(command.times, key=command.times.get) if command.end(0, -9) else None
                struck += [f"kill -9 in {reached}"] if reached else []
                # The machine's load changes, so keep the span just longer than the phase.
                self.seconds[site.model][phase] *= 1.03 if reached == phase else 0.8
            if phase == "import":
                site.importing().end()
        site.validating().end()
        site.check(self.expected[site.model])
        return struck

    def disk(self, site: Site) -> list[str]:
        def mount(options: str) -> None:
            subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", site.root], check=True)

        mount(f"size={site.random.randrange(4096, self.bytes)}")
        try:
            struck = []
            for name, start in (("import", site.importing), ("validate", site.validating)):
                if (command := start()).end(0, 2):
                    cause = command.said.splitlines()[-1]
                    assert "No space left" in cause or "disk is full" in cause, cause
                    assert str(site.root) in cause, cause
                    struck.append(f"full disk in {name}")
                    mount("remount,size=64m")
                    start().end()
            site.check(self.expected[site.model])
            return struck
        finally:
            subprocess.run(["umount", site.root], check=True)

    def engine(self, site: Site) -> list[str]:
        site.importing().end()
        brief = site.random.random() < 0.5
        with Cable(connect().address) as cable:
            self._wait(command := site.validating(DOCKER_HOST=cable.host), "run")
            cable.plugged = brief
            cable.cut()
            if struck := command.end(0, 2):
                assert "The Docker engine failed" in command.said.splitlines()[-1], command.said
        site.validating().end()
        site.check(self.expected[site.model])
        return [f"engine lost {'for an instant' if brief else 'for good'}"] if struck else []

    def crowd(self, site: Site) -> list[str]:
        """Both import into a new workspace, then validate the same model or one each."""
        model, out = site.random.choice(MODELS), site.random.choice(["out", "other"])
        other = Site(self.folder, site.root, model)
        other.owners = site.owners
        for command in [site.importing(), other.importing()]:
            command.end()
        for command in [site.validating(), other.validating(out)]:
            command.end()
        if out == "out":  # the later report stands, whole
            last = site if (site.root / f"out/results/{site.model}.json").exists() else other
            last.check(self.expected[last.model])
        else:
            site.check(self.expected[site.model])
            other.check(self.expected[model], out)
        return ["two at once"]

    def damage(self, site: Site) -> list[str]:
        shutil.copytree(self.folder / site.model, site.root, dirs_exist_ok=True)
        site.owners.add("none")  # no container is started
        Command(site, "backup", backup := site.root / "backup.tar").end()
        path = site.random.choice(sorted(site.root.glob("workspace/artefacts/*.parquet")))
        data, how = bytearray(path.read_bytes()), site.random.choice(["flip", "cut", "remove"])
        data[place := site.random.randrange(len(data))] ^= 1
        path.unlink()
        if how != "remove":
            path.write_bytes(data if how == "flip" else data[:place])
        (command := site.validating()).end(2)
        assert f"{path} is missing or damaged" in command.said, command.said
        Command(site, "restore", backup, "--mend").end()
        site.validating().end()
        site.check(self.expected[site.model])
        return ["damaged artefact"]


def main() -> None:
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
