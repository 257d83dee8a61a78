"""Run one agent on every stay of a cohort, whole. Which hours are graded is settled afterwards."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wardproof.schemas.ehr.stays import Stays
from wardproof.schemas.runs import Run
from wardproof.schemas.vendor import Vendor
from wardproof.tasks.agent.run.faults import AGENT_EXPLANATIONS
from wardproof.tasks.agent.run.hourly import AgentShard, Replay, run_steps
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.vendor_adapters.runner import Backend, Checkpoints, assemble_run, run_shards
from wardproof.vendor_adapters.shard_outputs import ShardResult
from wardproof.vendor_adapters.stay_shards import NO_COPIES, StayLayout


def run_agent(
    vendor: Vendor,
    stays: Stays,
    sandbox: Backend,
    checkpoints: Checkpoints,
    *,
    replay: Replay,
    jobs: int,
    progress: Callable[[int, int], None],
) -> Run[Actions]:
    """Split the stays into shards, play each to the agent, and gather its actions."""
    rng, id_rng = np.random.default_rng(checkpoints.seed()).spawn(2)
    job = partial(AgentShard, replay=replay)
    layout = StayLayout(vendor.manifest, stays, NO_COPIES, rng, id_rng, job, _any_action)
    results = run_shards(layout, run_steps, sandbox, checkpoints, jobs, progress)
    actions = Actions.idle(stays.timeline.n_rows, valid=False)
    causes = layout.gather(results, vars(actions))
    return assemble_run(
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
