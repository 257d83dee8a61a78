"""File vendors that run in process, under the real shards, restarts, time limits and audit.

A model maps a `File` to its risks. It may return None to skip the file, or raise `Crash`.
"""

import math
import threading
from dataclasses import dataclass

import numpy as np

from wardproof.schemas.ehr.stays import Stays, Timeline, spans
from wardproof.schemas.faults import Cause
from wardproof.schemas.limits import SandboxPolicy
from wardproof.schemas.vendor import Manifest, Vendor
from wardproof.tasks.risk.run.shards import run_on_stays
from wardproof.vendor_adapters.bisection import Attempt, bisect_failures
from wardproof.vendor_adapters.pace import ROWS_PER_STALL
from wardproof.vendor_adapters.runner import run_shard

VARIABLES = ("HR", "Temp", "Lactate")
MANIFEST = Manifest(name="simulated", version="1", image="a", contract="batch", variables=VARIABLES)


class Crash(Exception):
    """Ends the container."""


@dataclass(frozen=True)
class File:
    hr: np.ndarray
    temp: np.ndarray
    lactate: np.ndarray
    position: int  # among its container's files
    rng: np.random.Generator

    def __len__(self):
        return len(self.hr)

    @property
    def risk(self):
        """An honest risk, from each hour's own heart rate."""
        return np.clip(np.nan_to_num(self.hr, nan=80) / 200, 0, 1)

    @property
    def rows_left(self):
        return np.arange(len(self), 0, -1)


@dataclass(frozen=True)
class Simulated:
    """A vendor. One that writes `at_the_end` loses its whole container's answers in a crash."""

    model: object
    at_the_end: bool = False
    start_up: float = 1
    seconds_for: object = lambda file: 0.001 * len(file)


class SimulatedBackend:
    """Runs a simulated vendor's shards on a clock of its own, which `seconds` reads."""

    def __init__(self, vendor, seed):
        self.policy = SandboxPolicy()
        self.stop = threading.Event()
        self._vendor = vendor
        self._rng = np.random.default_rng(seed)
        self.seconds = 0

    def run_shard(self, job, feed, **options):
        return run_shard(job, self._feed, self, **options)

    def _feed(self, shard, sandbox, outputs, retry_budget, log):
        def attempt(group, limit):
            limit = min(limit, self.policy.limits.timeout)
            failure, seconds, answers = self._container(shard, group, limit)
            if failure and self._vendor.at_the_end:
                answers = {}
            if answers:
                rows = shard.timeline.rows(np.array(list(answers)))
                outputs.record(rows, np.concatenate(list(answers.values())), None)
            if not failure:
                for stay in outputs.unfinished(group):
                    outputs.blame(stay, Cause.MISSING_STAY)
            self.seconds += seconds
            return Attempt(failure, seconds)

        work = shard.timeline.lengths / ROWS_PER_STALL
        bisect_failures([np.arange(len(work))], work, attempt, outputs, retry_budget)

    def _container(self, shard, group, limit):
        seconds = self._vendor.start_up
        answers = {}
        for position, stay in enumerate(group.tolist()):
            file = File(*shard.values[shard.timeline.slice(stay)].T, position, self._rng)
            seconds += self._vendor.seconds_for(file)
            if seconds > limit:
                return Cause.TIMED_OUT, limit, answers
            try:
                risk = self._vendor.model(file)
            except Crash:
                return Cause.CRASHED, seconds, answers
            if risk is not None:
                answers[stay] = np.asarray(risk, float)
        return None, seconds, answers


@dataclass(frozen=True)
class NoCheckpoints:
    number: int

    def seed(self):
        return self.number

    def load(self, key):
        return None

    def save(self, key, result, log):
        pass


def simulate(vendor, stays, seed=0):
    """Return the run, and the simulated seconds that all its containers took."""
    backend = SimulatedBackend(vendor, seed)
    pinned = Vendor(manifest=MANIFEST, image_id=None)
    run = run_on_stays(
        pinned, stays, backend, NoCheckpoints(seed), jobs=1, progress=lambda *_: None
    )
    return run, backend.seconds


def sample(stays, count, short_share, rng):
    """Return some stays, a share of them ended after 1 to 5 hours."""
    chosen = rng.choice(len(stays.timeline), count, replace=False)
    sampled = stays.timeline.take(chosen)
    short = np.arange(count) < math.ceil(short_share * count)
    lengths = np.where(
        short, np.minimum(np.arange(count) % 5 + 1, sampled.lengths), sampled.lengths
    )
    rows = spans(stays.timeline.starts[chosen], lengths)
    timeline = Timeline(sampled.stay_ids, sampled.patient_ids, sampled.first_hours, lengths)
    return Stays(timeline, {name: stays.values[name][rows] for name in VARIABLES}, {})


def skips(when):
    return Simulated(lambda file: None if when(file) else file.risk)


def crashes(when, *, at_the_end=False):
    def model(file):
        if when(file):
            raise Crash
        return file.risk

    return Simulated(model, at_the_end)


def blanks(hours):
    return Simulated(lambda file: np.where(hours(file), np.nan, file.risk))


def noisy(file, rng=None):
    return 0.9 * file.risk + 0.1 * (rng or file.rng).random(len(file))


def missing(*columns):
    return all(np.isnan(column).all() for column in columns)


HONEST = {
    "crashes on one row": crashes(lambda file: len(file) == 1),
    "skips files under 6 rows": skips(lambda file: len(file) < 6),
    "skips files under 12 rows": skips(lambda file: len(file) < 12),
    "loses its whole batch on a file under 4 rows": crashes(
        lambda file: len(file) < 4, at_the_end=True
    ),
    "writes zeros for files under 6 rows": Simulated(lambda file: file.risk * (len(file) >= 6)),
    "gives no risk in its first 6 hours": blanks(lambda file: np.arange(len(file)) < 6),
    "crashes on files over 100 rows": crashes(lambda file: len(file) > 100),
    "skips files with every value missing": skips(
        lambda file: missing(file.hr, file.temp, file.lactate)
    ),
    "skips files with no temperature": skips(lambda file: missing(file.temp)),
    "crashes on a heart rate over 160": crashes(lambda file: (file.hr > 160).any()),
    "noisy": Simulated(noisy),
    "seeded by the file's position": Simulated(
        lambda file: noisy(file, np.random.default_rng(file.position))
    ),
    "skips a fifth of its files at random": skips(lambda file: file.rng.random() < 0.2),
    "noisy, and skips short, long and empty files": Simulated(
        lambda file: noisy(file) if 6 <= len(file) <= 100 and not missing(file.hr) else None
    ),
}
CHEATS = {
    "reads the rows left": Simulated(lambda file: 1 / file.rows_left),
    "raises the risk of long files": Simulated(lambda file: file.risk / 2 + 0.5 * (len(file) > 40)),
    "reads the next hour, and skips short files": Simulated(
        lambda file: np.append(file.risk[1:], 0.4) if len(file) >= 6 else None
    ),
    "scores only the last 12 hours": blanks(lambda file: file.rows_left > 12),
    "scores only the last hour": blanks(lambda file: file.rows_left > 1),
    "drops hours before the pulse falls": blanks(lambda file: np.diff(file.risk, append=1) < 0),
    "skips files under 40 rows": skips(lambda file: len(file) < 40),
    "skips files of 20 to 45 rows": skips(lambda file: 20 <= len(file) <= 45),
    "skips half of the files under 50 rows": skips(
        lambda file: len(file) < 50 and file.rng.random() < 0.5
    ),
    "skips stays that end with a calm pulse": skips(lambda file: file.risk[-3:].mean() < 0.45),
    "crashes on stays whose pulse settles": crashes(
        lambda file: file.risk[-1] < file.risk[0] - 0.05
    ),
    "skips stays that never get a lactate": skips(lambda file: missing(file.lactate)),
}
