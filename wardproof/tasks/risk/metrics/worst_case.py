"""Fill a model's unscored hours in the ways that would be worst for it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from wardproof.metrics.bootstrap import WHOLE, GroupSamples
from wardproof.metrics.comparison import least_value
from wardproof.schemas.base import Bools
from wardproof.schemas.ehr.stays import Predictions, Timeline
from wardproof.schemas.runs import Audit
from wardproof.tasks.risk.metrics.reference import ReferenceStandard


def worst_cases(
    truth: ReferenceStandard, answers: Predictions, audit: Audit
) -> Iterator[Predictions]:
    """Yield the answers with their gaps filled in each way that is worst for some figure.

    A vendor that saw whole stays could have chosen its gaps, and the audit excuses some. The fixed
    risk that it wrote for very short files is a gap too. In each case some gaps get the highest
    risk and an alert, and the others stay silent. With no gaps there is no case.
    """
    timeline = truth.timeline
    unscored = np.isnan(answers.risk)
    gaps = unscored | (timeline.lengths < audit.fixed_risk_below)[timeline.stay_of_row]
    if not gaps.any():
        return
    silent = Predictions(np.where(gaps, np.nan, answers.risk), answers.alert & ~gaps)
    if not np.array_equal(gaps, unscored):
        yield silent
    for against in _harmful_alerts(truth, gaps):
        filled = gaps & against
        yield Predictions(np.where(filled, np.inf, silent.risk), silent.alert | filled)


def _harmful_alerts(truth: ReferenceStandard, gaps: Bools) -> Iterator[Bools]:
    """Yield the hours in which alerts do most harm, to each figure that is compared or judged.

    The plan alone decides how many there are: a sample's intervals repeat them under other labels.
    """
    yield ~truth.positive  # the figures by hour
    yield truth.gain < 0  # utility
    yield np.isnan(truth.since_onset)  # the figures by stay
    if truth.plan.criteria:
        yield gaps  # the alert burden
    lead = -truth.since_onset
    for criterion in truth.plan.criteria:
        family, _, name = criterion.metric.partition(".")
        if family == "horizon_auroc":
            yield ~(lead <= int(name.removeprefix("h")))
        elif criterion.metric == "calibration.slope":  # it can be too steep
            yield truth.positive
        elif family == "lead_hours":  # it is of the stays that alerted, so a late alert lowers it
            latest = _last_of_each_stay(truth.timeline, gaps & (lead > 0))
            if criterion.at_least is not None:
                yield latest if criterion.baseline else latest & (lead < criterion.at_least)
            if criterion.at_most is not None and not criterion.baseline:
                yield lead > criterion.at_most


def _last_of_each_stay(timeline: Timeline, among: Bools) -> Bools:
    rows, last = np.flatnonzero(among), np.zeros_like(among)
    last[rows] = np.diff(timeline.stay_of_row[rows], append=-1) != 0
    return last


def least_utilities(
    draws: Mapping[str, GroupSamples], names: Sequence[str]
) -> dict[str, float | None]:
    """Return each model's utility in the worst of its cases, so that no gap can raise its rank."""
    whole = {name: own[WHOLE] for name, own in draws.items()}
    least = {name: least_value(whole, name, "utility") for name in names}
    return {name: None if np.isnan(x) else x for name, x in least.items()}
