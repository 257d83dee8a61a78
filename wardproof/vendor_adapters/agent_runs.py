"""Run one agent on every stay of a cohort, whole. Which hours are graded is settled afterwards."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wardproof.schemas.actions import Actions
from wardproof.schemas.faults import AGENT_EXPLANATIONS
from wardproof.schemas.runs import Run
from wardproof.schemas.stays import Stays
from wardproof.schemas.vendor import Vendor
from wardproof.vendor_adapters.accounts import ShardResult
from wardproof.vendor_adapters.audit import NO_COPIES
from wardproof.vendor_adapters.contracts.steps import AgentShard, Replay, run_steps
from wardproof.vendor_adapters.runner import Checkpoints, Site, finished_run, run_shards
from wardproof.vendor_adapters.stay_layout import StayLayout


def run_agent(
    vendor: Vendor,
    stays: Stays,
    sandbox: Site,
    checkpoints: Checkpoints,
    *,
    replay: Replay,
    jobs: int,
    progress: Callable[[int, int], None],
) -> Run[Actions]:
    rng, id_rng = np.random.default_rng(checkpoints.seed()).spawn(2)
    job = partial(AgentShard, replay=replay)
    layout = StayLayout(vendor.manifest, stays, NO_COPIES, rng, id_rng, job, _any_action)
    results = run_shards(layout, run_steps, sandbox, checkpoints, jobs, progress)
    actions = Actions.idle(stays.timeline.n_rows, valid=False)
    causes = layout.gather(results, vars(actions))
    return finished_run(
        vendor,
        sandbox,
        results,
        actions,
        causes,
        AGENT_EXPLANATIONS,
        look_ahead="impossible",
        own_alerts=True,
    )


def _any_action(result: ShardResult) -> bool:
    return bool(result["valid"].any())
