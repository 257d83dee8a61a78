"""How sepsis agents are run and checked."""

from collections.abc import Callable

from wardproof.catalog.ehr_cohorts import ICU_STAYS, StayCohort
from wardproof.schemas.ehr.stays import Stays
from wardproof.schemas.runs import Run
from wardproof.schemas.vendor import Vendor
from wardproof.tasks.agent.conformance import conformance_suite
from wardproof.tasks.agent.environment import observations
from wardproof.tasks.agent.environment.replay import bedside
from wardproof.tasks.agent.run.hourly import Replay
from wardproof.tasks.agent.run.results import ACTIONS_CODEC
from wardproof.tasks.agent.run.shards import run_agent
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.base_runner import Runner
from wardproof.vendor_adapters.runner import Backend, Checkpoints
from wardproof.vendor_adapters.stay_shards import check_variables

REPLAY = Replay(observations.chart_table, observations.as_rows, bedside)


class AgentRunner(Runner[StayCohort, Stays, Actions]):
    """Replays ICU stays to an agent, one hour at a time."""

    cohorts = ICU_STAYS
    outputs = ACTIONS_CODEC

    check = staticmethod(check_variables)
    conformance = staticmethod(conformance_suite)

    def cases(self, cohort: StayCohort) -> Stays:
        """Return the stays alone, without their labels, treatments or outcomes."""
        return cohort.stays

    def run(
        self,
        vendor: Vendor,
        cases: Stays,
        sandbox: Backend,
        checkpoints: Checkpoints,
        *,
        jobs: int,
        progress: Callable[[int, int], None],
    ) -> Run[Actions]:
        """Play every stay to the vendor's agent, and return its actions."""
        return run_agent(
            vendor, cases, sandbox, checkpoints, replay=REPLAY, jobs=jobs, progress=progress
        )
