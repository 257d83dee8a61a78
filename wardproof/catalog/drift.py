"""The drift of each kind of cohort's inputs. Each input has an entry for each later cohort."""

from collections.abc import Sequence

import numpy as np

from wardproof.catalog.cohorts import Cohort
from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.metrics import drift
from wardproof.schemas.comparison import Drift
from wardproof.schemas.ehr.variables import VARIABLES

_PROTOCOL = ("scanner", "kernel", "thickness")


def of_stays(cohorts: Sequence[Cohort], inputs: Sequence[str]) -> dict[str, list[Drift]]:
    def measured(cohort: Cohort, name: str) -> drift.Measured:
        timeline, values = cohort.stays.timeline, cohort.stays.values
        own = values[name] if name in values else np.full(timeline.n_rows, np.nan)
        return drift.Measured.of(timeline, own)

    found = {}
    for name in inputs or VARIABLES:  # what an incumbent reads is not known
        first, *later = (measured(x, name) for x in cohorts)
        found[name] = [drift.of_values(first, x) for x in later]
    return found


def of_scans(cohorts: Sequence[ScanCohort], _: Sequence[str]) -> dict[str, list[Drift]]:
    found = {}
    for name in _PROTOCOL:
        first, *later = (
            np.array([str(getattr(grid.acquisition, name)) for grid in x.scans.grids])
            for x in cohorts
        )
        found[name] = [
            drift.of_kinds(first, x, (cohorts[0].scans.patient_ids, cohort.scans.patient_ids))
            for x, cohort in zip(later, cohorts[1:], strict=True)
        ]
    return found
