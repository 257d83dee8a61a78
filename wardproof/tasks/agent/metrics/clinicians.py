"""What clinicians were likely to give next, from the chart as it then stood.

Bands alone leave confounding: within one, the patients who were left alone are the healthier, so
an agent that treats less would look better than it is. This model sees the values themselves.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from wardproof.schemas.base import Bools, Floats, Ints
from wardproof.schemas.ehr.agent import FLUIDS, TREATMENTS, VASOPRESSORS
from wardproof.schemas.ehr.stays import Timeline
from wardproof.tasks.agent.environment.observations import carry_forward

# Each value's usual level, a step of it that matters, and where its effect may bend.
_SIGNS: dict[str, tuple[float, float, tuple[float, ...]]] = {
    "MAP": (80, 10, (55, 60, 65, 70, 80)),
    "SBP": (120, 20, (100,)),
    "HR": (85, 20, (100,)),
    "Resp": (18, 5, (22,)),
    "Temp": (37, 1, (37,)),
    "O2Sat": (97, 3, ()),
    "Lactate": (1.5, 1, (2, 4)),
    "Creatinine": (1, 1, ()),
    "WBC": (10, 5, ()),
    "Age": (62, 15, ()),
}
_MOST_STEPS = 6  # from the usual level, so that one wild value cannot decide the fit


def treatment_chances(
    timeline: Timeline, values: Mapping[str, Floats], given: Ints, rows: Ints, weights: Floats
) -> Floats:
    """Return each treatment's chance in the hour after each of `rows`, which have `weights`.

    Definition: one logistic regression for fluids and one for vasopressors, multiplied.
    Edge cases: what was always given, or never, has a chance of 1 or 0.
    """
    chart = np.array(list(_regression_terms(timeline, values, given, rows)), np.float64).T
    treatments = np.arange(len(TREATMENTS))
    chances = np.ones((len(rows), len(TREATMENTS)))
    for kind in (FLUIDS, VASOPRESSORS):
        chance = _fitted_chances(chart, given[rows + 1] & kind > 0, weights)[:, None]
        chances *= np.where(treatments & kind, chance, 1 - chance)
    return chances


def _fitted_chances(chart: Floats, treated: Bools, weights: Floats) -> Floats:
    """Fit a weighted logistic regression, and return each row's chance of being treated."""
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    if treated.all() or not treated.any():
        return treated.astype(np.float64)
    with threadpool_limits(1):  # more threads would change the last digits
        model = LogisticRegression(solver="newton-cholesky", tol=1e-5)
        model.fit(chart, treated, weights / weights.mean())
        return np.asarray(model.predict_proba(chart)[:, 1])


def _regression_terms(
    timeline: Timeline, values: Mapping[str, Floats], given: Ints, rows: Ints
) -> Iterator[Floats | Bools]:
    """Yield the terms of the regressions. None uses anything after its row."""
    starts = timeline.starts[timeline.stay_of_row[rows]]
    hours = rows - starts + 1

    def running_mean(of_row: Floats | Bools) -> Floats:
        totals = np.append(0, np.cumsum(of_row))
        return np.asarray((totals[rows + 1] - totals[starts]) / hours)

    for name, (usual, step, bends) in _SIGNS.items():
        latest, age = carry_forward(timeline, values[name])
        level = np.nan_to_num((latest - usual) / step).clip(-_MOST_STEPS, _MOST_STEPS)
        current = level[rows]
        curve = [current, *(np.minimum(current - (bend - usual) / step, 0) for bend in bends)]
        yield from curve
        if name in ("MAP", "Lactate"):  # what was just measured prompts more than what is old
            fresh = age[rows] == 0
            yield fresh
            yield np.isnan(age[rows])
            yield from (term * fresh for term in curve)
        if name == "MAP":
            yield level[np.maximum(rows - 1, starts)]
            yield running_mean(level)
    for kind in (FLUIDS, VASOPRESSORS):
        had = given & kind > 0
        yield had[rows]
        yield running_mean(had)
    yield given[rows] == (FLUIDS | VASOPRESSORS)
    yield np.log(hours)
