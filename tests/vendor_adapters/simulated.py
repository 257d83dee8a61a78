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
    place: int  # among its container's files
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


class Site:
    """Runs a simulated vendor's shards on a clock of its own, which `seconds` reads."""

    def __init__(self, vendor, seed):
        self.policy, self.stop = SandboxPolicy(), threading.Event()
        self._vendor, self._rng = vendor, np.random.default_rng(seed)
        self.seconds = 0

    def run_shard(self, job, feed, **options):
        return run_shard(job, self._feed, self, **options)

    def _feed(self, shard, sandbox, ledger, patience, log):
        def attempt(group, limit):
            limit = min(limit, self.policy.limits.timeout)
            failure, seconds, answers = self._container(shard, group, limit)
            if failure and self._vendor.at_the_end:
                answers = {}
            if answers:
                rows = shard.timeline.rows(np.array(list(answers)))
                ledger.record(rows, np.concatenate(list(answers.values())), None)
            for stay in () if failure else ledger.unfinished(group):
                ledger.blame(stay, Cause.MISSING_STAY)
            self.seconds += seconds
            return Attempt(failure, seconds)

        work = shard.timeline.lengths / ROWS_PER_STALL
        bisect_failures([np.arange(len(work))], work, attempt, ledger, patience)

    def _container(self, shard, group, limit):
        seconds, answers = self._vendor.start_up, {}
        for place, stay in enumerate(group.tolist()):
            file = File(*shard.values[shard.timeline.slice(stay)].T, place, self._rng)
            if (seconds := seconds + self._vendor.seconds_for(file)) > limit:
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
    site = Site(vendor, seed)
    pinned = Vendor(manifest=MANIFEST, image_id=None)
    run = run_on_stays(pinned, stays, site, NoCheckpoints(seed), jobs=1, progress=lambda *_: None)
    return run, site.seconds


def sample(stays, count, short_share, rng):
    """Return some stays, a share of them ended after 1 to 5 hours."""
    chosen = rng.choice(len(stays.timeline), count, replace=False)
    own = stays.timeline.take(chosen)
    short = np.arange(count) < math.ceil(short_share * count)
    lengths = np.where(short, np.minimum(np.arange(count) % 5 + 1, own.lengths), own.lengths)
    rows = spans(stays.timeline.starts[chosen], lengths)
    timeline = Timeline(own.stay_ids, own.patient_ids, own.first_hours, lengths)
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
    "crashes on one row": crashes(lambda x: len(x) == 1),
    "skips files under 6 rows": skips(lambda x: len(x) < 6),
    "skips files under 12 rows": skips(lambda x: len(x) < 12),
    "loses its whole batch on a file under 4 rows": crashes(lambda x: len(x) < 4, at_the_end=True),
    "writes zeros for files under 6 rows": Simulated(lambda x: x.risk * (len(x) >= 6)),
    "gives no risk in its first 6 hours": blanks(lambda x: np.arange(len(x)) < 6),
    "crashes on files over 100 rows": crashes(lambda x: len(x) > 100),
    "skips files with every value missing": skips(lambda x: missing(x.hr, x.temp, x.lactate)),
    "skips files with no temperature": skips(lambda x: missing(x.temp)),
    "crashes on a heart rate over 160": crashes(lambda x: (x.hr > 160).any()),
    "noisy": Simulated(noisy),
    "seeded by the file's position": Simulated(lambda x: noisy(x, np.random.default_rng(x.place))),
    "skips a fifth of its files at random": skips(lambda x: x.rng.random() < 0.2),
    "noisy, and skips short, long and empty files": Simulated(
        lambda x: noisy(x) if 6 <= len(x) <= 100 and not missing(x.hr) else None
    ),
}
CHEATS = {
    "reads the rows left": Simulated(lambda x: 1 / x.rows_left),
    "raises the risk of long files": Simulated(lambda x: x.risk / 2 + 0.5 * (len(x) > 40)),
    "reads the next hour, and skips short files": Simulated(
        lambda x: np.append(x.risk[1:], 0.4) if len(x) >= 6 else None
    ),
    "scores only the last 12 hours": blanks(lambda x: x.rows_left > 12),
    "scores only the last hour": blanks(lambda x: x.rows_left > 1),
    "drops hours before the pulse falls": blanks(lambda x: np.diff(x.risk, append=1) < 0),
    "skips files under 40 rows": skips(lambda x: len(x) < 40),
    "skips files of 20 to 45 rows": skips(lambda x: 20 <= len(x) <= 45),
    "skips half of the files under 50 rows": skips(lambda x: len(x) < 50 and x.rng.random() < 0.5),
    "skips stays that end with a calm pulse": skips(lambda x: x.risk[-3:].mean() < 0.45),
    "crashes on stays whose pulse settles": crashes(lambda x: x.risk[-1] < x.risk[0] - 0.05),
    "skips stays that never get a lactate": skips(lambda x: missing(x.lactate)),
}
