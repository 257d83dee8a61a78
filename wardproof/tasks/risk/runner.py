"""How sepsis models are run and checked."""

from wardproof.catalog.ehr_cohorts import ICU_STAYS, StayCohort
from wardproof.schemas.ehr.stays import Predictions, Stays
from wardproof.tasks.base_runner import Runner
from wardproof.tasks.risk.conformance import conformance_suite
from wardproof.tasks.risk.run.results import PREDICTIONS_CODEC
from wardproof.tasks.risk.run.shards import run_on_stays
from wardproof.vendor_adapters.stay_shards import check_variables


class RiskRunner(Runner[StayCohort, Stays, Predictions]):
    """Feeds ICU stays to a sepsis model, by the contract that its manifest names."""

    cohorts = ICU_STAYS
    outputs = PREDICTIONS_CODEC

    check = staticmethod(check_variables)
    run = staticmethod(run_on_stays)
    conformance = staticmethod(conformance_suite)

    def cases(self, cohort: StayCohort) -> Stays:
        """Return what a vendor may see of the cohort: its stays, without labels or events."""
        return cohort.stays
