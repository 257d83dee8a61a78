"""Give a model the first hour of each stay, by any of the sepsis models' contracts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wardproof.catalog.ehr_cohorts import ICU_STAYS, StayCohort
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.schemas.checks import CheckResult
from wardproof.schemas.ehr.stays import Predictions, Stays
from wardproof.schemas.runs import Run
from wardproof.tasks.base_runner import ConformanceSuite, Runner
from wardproof.tasks.risk.run.results import PREDICTIONS_CODEC
from wardproof.tasks.risk.run.shards import run_on_stays
from wardproof.vendor_adapters.stay_shards import check_variables


class LongStayRunner(Runner[StayCohort, Stays, Predictions]):
    cohorts = ICU_STAYS
    outputs = PREDICTIONS_CODEC

    check = staticmethod(check_variables)
    run = staticmethod(run_on_stays)

    def cases(self, cohort: StayCohort) -> Stays:
        return first_hours(cohort.stays)

    def conformance(self) -> ConformanceSuite[Stays, Predictions]:
        stays, _ = synthetic_cohort(20, seed=1)
        return ConformanceSuite(first_hours(stays), check_every_stay_scored)


def first_hours(stays: Stays) -> Stays:
    """Cut each stay to its first hour, so that a model cannot see how long it lasted."""
    timeline = stays.timeline
    values = {name: column[timeline.starts] for name, column in stays.values.items()}
    return Stays(replace(timeline, lengths=np.ones_like(timeline.lengths)), values, {})


def check_every_stay_scored(run: Run[Predictions]) -> Iterator[CheckResult]:
    unscored = int(np.isnan(run.outputs.risk).sum())
    yield CheckResult(unscored == 0, f"It left {unscored} synthetic stays unscored.")
