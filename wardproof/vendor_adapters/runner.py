"""Run one vendor on a whole cohort: in shards, side by side, with the audit hidden among them."""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from wardproof.schemas.base import Ints, digest
from wardproof.schemas.faults import Cause, list_faults
from wardproof.schemas.runs import Run, RunRecord
from wardproof.schemas.stays import Answers, Stays, Timeline, spans
from wardproof.schemas.vendor import Contract, Manifest, Vendor
from wardproof.vendor_adapters import audit
from wardproof.vendor_adapters.contracts.files import run_files
from wardproof.vendor_adapters.contracts.hourly import run_hourly
from wardproof.vendor_adapters.ledger import Ledger
from wardproof.vendor_adapters.patience import Patience
from wardproof.vendor_adapters.sandbox.process import Log, Sandbox
from wardproof.vendor_adapters.shards import Shard, deal, fresh_ids

ShardResult = Mapping[str, NDArray[Any]]

_ROWS_IN_CACHE = 3000
_MAX_STAYS_WITH_NO_SCORE = 20  # then no further shard is started
_MAX_SHARDS_GIVEN_UP = 3  # then further shards get one container each


@dataclass(frozen=True)
class _Way:
    run: Callable[[Shard, Sandbox, Ledger, Patience, Log], None]
    audited: bool


_CONTRACTS: dict[Contract, _Way] = {
    "hourly": _Way(run_hourly, audited=False),
    "physionet2019": _Way(run_files, audited=True),
    "batch": _Way(run_files, audited=True),
}


class Checkpoints(Protocol):
    def seed(self) -> int: ...
    def load(self, key: str) -> ShardResult | None: ...
    def save(self, key: str, result: ShardResult, log: bytes) -> None: ...


def run_shard(shard: Shard, sandbox: Sandbox, *, retry: bool) -> tuple[ShardResult, bytes]:
    """Return a shard's answers and faults as plain arrays, and the vendor's log."""
    manifest = shard.manifest
    ledger, log = Ledger(shard.timeline, manifest.threshold, manifest.scale), Log()
    patience = Patience(ledger, sandbox.policy.limits.timeout, retry=retry)
    _CONTRACTS[manifest.contract].run(shard, sandbox, ledger, patience, log)
    for stay in ledger.unfinished(np.arange(len(shard.timeline))):
        if stay not in ledger.causes:
            ledger.blame(stay, patience.final_cause)
    lacking = (shard.timeline.total(np.isnan(ledger.risk)) > 0).tolist()
    result = {
        "risk": ledger.risk,
        "alert": ledger.alert,
        "causes": np.array([str(ledger.causes[n]) if x else "" for n, x in enumerate(lacking)]),
        "seen": np.array(sorted(ledger.seen), dtype=str),
        "own_alerts": np.array(ledger.own_alerts),
    }
    return result, bytes(log)


def run_vendor(
    vendor: Vendor,
    stays: Stays,
    sandbox: Sandbox,
    checkpoints: Checkpoints,
    *,
    jobs: int,
    progress: Callable[[int, int], None],
) -> Run:
    """Return the vendor's answers on every stay. Shards found in `checkpoints` are not run again.

    `progress` is told the shards finished and their total.
    """
    rng, id_rng, test_rng = np.random.default_rng(checkpoints.seed()).spawn(3)
    audited = _CONTRACTS[vendor.manifest.contract].audited
    nothing = np.zeros(0, np.int64)
    copies = audit.choose_copies(stays.timeline, rng) if audited else audit.Copies(nothing, nothing)
    layout = _Layout(vendor.manifest, stays, copies, rng, id_rng)
    results = _run_shards(layout, sandbox, checkpoints, jobs, progress)

    answers = Answers.unscored(layout.items.n_rows)
    causes = np.full(len(layout.items), Cause.GIVEN_UP.value, dtype="U32")
    for number, result in results.items():
        rows = layout.items.rows(layout.shards[number])
        answers.risk[rows], answers.alert[rows] = result["risk"], result["alert"]
        causes[layout.shards[number]] = result["causes"]
    scored = answers.take(np.arange(stays.timeline.n_rows))
    causes = causes[: len(stays.timeline)]
    verdict = None
    if audited and not np.isnan(scored.risk).all():
        first_cut = len(stays.timeline) + np.arange(len(copies.stays))
        original, cut, repeat = (
            answers.take(spans(layout.items.starts[items], copies.cut_lengths))
            for items in (copies.stays, first_cut, first_cut + len(first_cut))
        )
        verdict = audit.judge(copies.cut_lengths, original, cut, repeat, scored.risk, test_rng)
    record = RunRecord(
        vendor=vendor,
        sandbox=sandbox.policy if vendor.image_id else None,
        look_ahead=verdict.verdict if verdict else "not_checked" if audited else "impossible",
        audit=verdict,
        faults=list_faults(causes, (x for result in results.values() for x in result["seen"])),
        own_alerts=any(result["own_alerts"] for result in results.values()),
    )
    return Run(record, scored, causes, digest(record, scored.risk, scored.alert, causes))


class _Layout:
    """The items that a vendor gets (the stays, then cut copies, then repeats) and their shards."""

    def __init__(
        self,
        manifest: Manifest,
        stays: Stays,
        copies: audit.Copies,
        rng: np.random.Generator,
        id_rng: np.random.Generator,
    ) -> None:
        self._manifest, self._starts = manifest, stays.timeline.starts
        self._columns = [stays.values[name] for name in manifest.variables]
        own = stays.timeline
        self._source: Ints = np.concatenate([np.arange(len(own)), copies.stays, copies.stays])
        lengths = np.concatenate([own.lengths, copies.cut_lengths, own.lengths[copies.stays]])
        self.shards = deal(own.patient_ids[self._source], rng)
        ids = fresh_ids(len(lengths), id_rng)[np.argsort(np.concatenate(self.shards))]
        self.items = Timeline(ids, ids, own.first_hours[self._source], lengths)

    def key(self, number: int) -> str:
        """Name a shard by its content, so that a checkpoint can only ever match the same job."""
        items = self.shards[number]
        return digest(items, self._source[items], self.items.lengths[items])[:16]

    def job(self, number: int) -> Shard:
        items = self.shards[number]
        timeline = self.items.take(items)
        rows = spans(self._starts[self._source[items]], timeline.lengths)
        values = np.empty((len(rows), len(self._columns)))
        by_column = np.empty((len(self._columns), _ROWS_IN_CACHE))
        for start in range(0, len(rows), _ROWS_IN_CACHE):
            some = rows[start : start + _ROWS_IN_CACHE]
            for column, gathered in zip(self._columns, by_column, strict=True):
                column.take(some, out=gathered[: len(some)], mode="clip")  # which copies once
            values[start : start + len(some)] = by_column[:, : len(some)].T
        return Shard(self._manifest, timeline, values)


def _run_shards(
    layout: _Layout,
    sandbox: Sandbox,
    checkpoints: Checkpoints,
    jobs: int,
    progress: Callable[[int, int], None],
) -> dict[int, ShardResult]:
    total = len(layout.shards)
    results = {n: found for n in range(total) if (found := checkpoints.load(layout.key(n)))}
    waiting = [number for number in reversed(range(total)) if number not in results]

    def work(number: int, retry: bool) -> tuple[int, ShardResult]:
        result, log = run_shard(layout.job(number), sandbox, retry=retry)
        checkpoints.save(layout.key(number), result, log)
        return number, result

    running: set[Future[tuple[int, ShardResult]]] = set()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            while True:
                progress(len(results), total)
                given_up = sum(Cause.GIVEN_UP in result["seen"] for result in results.values())
                while waiting and len(running) < jobs and not _hopeless(list(results.values())):
                    running.add(pool.submit(work, waiting.pop(), given_up < _MAX_SHARDS_GIVEN_UP))
                if not running:
                    return results
                done, running = wait(running, return_when=FIRST_COMPLETED)
                results.update(future.result() for future in done)
        finally:
            sandbox.stop.set()  # each worker then removes its own containers


def _hopeless(results: list[ShardResult]) -> bool:
    tried = sum(len(result["causes"]) for result in results)
    return tried >= _MAX_STAYS_WITH_NO_SCORE and all(np.isnan(x["risk"]).all() for x in results)
