"""Run one vendor on a cohort of stays, with the look-ahead audit hidden among them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wardproof.schemas.ehr.stays import Predictions, Stays, spans
from wardproof.schemas.faults import EXPLANATIONS, Cause
from wardproof.schemas.runs import Run
from wardproof.schemas.vendor import Contract, Vendor
from wardproof.tasks.risk.run import look_ahead
from wardproof.tasks.risk.run.files import run_files
from wardproof.tasks.risk.run.hourly import run_hourly
from wardproof.tasks.risk.run.http import run_served
from wardproof.tasks.risk.run.predictions import PredictionCollector, RiskShard
from wardproof.vendor_adapters.runner import Backend, Checkpoints, Feed, finished_run, run_shards
from wardproof.vendor_adapters.shard_outputs import ShardResult
from wardproof.vendor_adapters.stay_shards import NO_COPIES, StayLayout


@dataclass(frozen=True)
class _Way:
    feed: Feed[RiskShard, PredictionCollector]
    audited: bool


CONTRACTS: dict[Contract, _Way] = {
    "hourly": _Way(run_hourly, audited=False),
    "http": _Way(run_served, audited=False),
    "physionet2019": _Way(run_files, audited=True),
    "batch": _Way(run_files, audited=True),
}


def run_on_stays(
    vendor: Vendor,
    stays: Stays,
    sandbox: Backend,
    checkpoints: Checkpoints,
    *,
    jobs: int,
    progress: Callable[[int, int], None],
) -> Run:
    """Return the vendor's answers on every stay."""
    rng, id_rng, test_rng = np.random.default_rng(checkpoints.seed()).spawn(3)
    audited = CONTRACTS[vendor.manifest.contract].audited
    copies = look_ahead.choose_copies(stays.timeline, rng) if audited else NO_COPIES
    layout = StayLayout(vendor.manifest, stays, copies, rng, id_rng, RiskShard, _any_risk)
    results = run_shards(
        layout, CONTRACTS[vendor.manifest.contract].feed, sandbox, checkpoints, jobs, progress
    )

    answers = Predictions.unscored(layout.items.n_rows)
    causes = layout.gather(results, vars(answers))
    scored = answers.take(np.arange(stays.timeline.n_rows))
    verdict = None
    if audited and not np.isnan(scored.risk).all():
        cuts = len(stays.timeline) + np.arange(len(copies.stays))
        repeats = cuts + len(cuts)
        cut, repeat = (
            answers.take(spans(layout.items.starts[items], copies.cut_lengths))
            for items in (cuts, repeats)
        )
        given_up = (causes[np.array([copies.stays, cuts, repeats])] == Cause.GIVEN_UP).any(axis=0)
        verdict = look_ahead.judge(
            stays, copies, look_ahead.Outputs(scored, cut, repeat, given_up), test_rng
        )
    return finished_run(
        vendor,
        sandbox,
        results,
        scored,
        causes[: len(stays.timeline)],
        EXPLANATIONS,
        look_ahead=verdict.verdict if verdict else "not_checked" if audited else "impossible",
        audit=verdict,
        own_alerts=any(result["own_alerts"] for result in results.values()),
    )


def _any_risk(result: ShardResult) -> bool:
    return not np.isnan(result["risk"]).all()
