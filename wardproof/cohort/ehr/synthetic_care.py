"""Treatments and outcomes for synthetic stays. They are invented, and change no vital sign."""

import numpy as np
from scipy.special import expit

from wardproof.schemas.ehr.agent import FLUIDS, VASOPRESSORS
from wardproof.schemas.ehr.care import Care
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Stays


def synthetic_care(stays: Stays, labels: Labels, *, seed: int) -> Care:
    """Invent each hour's treatments, and each stay's outcome.

    Simulated clinicians answer the last hour's pressure, and go on with what they have begun.
    """
    timeline = stays.timeline
    rng = np.random.default_rng([seed, 1])
    pressure = np.nan_to_num(stays.values["MAP"], nan=78)
    treatments = np.zeros(timeline.n_rows, np.int64)
    for step in range(1, timeline.lengths.max()):
        rows = timeline.starts[timeline.lengths > step] + step
        hypotension = (70 - pressure[rows - 1]) / 5
        previous = treatments[rows - 1]
        fluids = rng.random(len(rows)) < 0.01 + 0.4 * expit(hypotension - 1.5)
        begun = np.where(previous & VASOPRESSORS, 7, 1.5 * (previous & FLUIDS))
        pressors = rng.random(len(rows)) < expit(0.8 * hypotension - 4.3 + begun)
        treatments[rows] = FLUIDS * fluids + VASOPRESSORS * pressors
    low_share = timeline.total(pressure < 65) / timeline.lengths
    ages = stays.values["Age"][timeline.starts]
    risk = expit(-3 + 1.4 * labels.septic + 2 * low_share + 0.03 * (ages - 62))
    return Care(treatments, (rng.random(len(timeline)) < risk).astype(np.float64))
