"""Judge a vendor against the plan's criteria."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from wardproof.metrics.assembly import estimate_of
from wardproof.metrics.comparison import least_value
from wardproof.schemas.base import Bools
from wardproof.schemas.ehr.stays import Answers, Timeline
from wardproof.schemas.evaluation import BASELINE, Acceptance, Judgement, Outcome, Verdict
from wardproof.schemas.plan import AnyCriterion, AnyPlan
from wardproof.schemas.runs import Audit, LookAhead
from wardproof.tasks.risk.metrics.reference import Truth
from wardproof.tasks.risk.metrics.scorecard import WHOLE, Group, GroupDraws
from wardproof.tasks.risk.schemas.metrics import Estimate


def worst_cases(truth: Truth, answers: Answers, audit: Audit) -> Iterator[Answers]:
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
    silent = Answers(np.where(gaps, np.nan, answers.risk), answers.alert & ~gaps)
    if not np.array_equal(gaps, unscored):
        yield silent
    for against in _harmful_alerts(truth, gaps):
        filled = gaps & against
        yield Answers(np.where(filled, np.inf, silent.risk), silent.alert | filled)


def _harmful_alerts(truth: Truth, gaps: Bools) -> Iterator[Bools]:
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
    draws: Mapping[str, GroupDraws], names: Sequence[str]
) -> dict[str, float | None]:
    """Return each model's utility in the worst of its cases, so that no gap can raise its rank."""
    whole = {name: own[WHOLE] for name, own in draws.items()}
    least = {name: least_value(whole, name, "utility") for name in names}
    return {name: None if np.isnan(x) else x for name, x in least.items()}


def outcome_of(criterion: AnyCriterion, estimate: Estimate) -> Outcome:
    """Met if the whole interval is acceptable, and not met if none of it is."""
    if estimate.low is None or estimate.high is None:
        return "inconclusive"
    least = -np.inf if criterion.at_least is None else criterion.at_least
    most = np.inf if criterion.at_most is None else criterion.at_most
    if least <= estimate.low and estimate.high <= most:
        return "met"
    return "not_met" if estimate.high < least or estimate.low > most else "inconclusive"


def judge(
    plan: AnyPlan,
    own: GroupDraws,
    worst: Sequence[GroupDraws],
    others: Mapping[str, GroupDraws],
    *,
    look_ahead: LookAhead,
    unscored_share: float,
    applies: Callable[[str, Group], bool] = lambda metric, group: True,
) -> Acceptance:
    """A vendor passes only if it meets every criterion, so none needs a wider interval."""

    def estimate(criterion: AnyCriterion, draws: GroupDraws, group: Group) -> Estimate:
        if (drawn := draws.get(group, {}).get(criterion.metric)) is None:
            return Estimate(value=None, low=None, high=None)
        if criterion.baseline is None:
            return estimate_of(criterion.metric, drawn)
        baseline = others[BASELINE + criterion.baseline][group][criterion.metric]
        return (drawn - baseline).estimate(-np.inf, np.inf)

    judgements = []
    for criterion in plan.criteria:
        attribute = criterion.in_each or WHOLE[0]
        groups = [x for x in own if x[0] == attribute and applies(criterion.metric, x)]
        for group in groups or [(attribute, "(no group)")]:
            found = estimate(criterion, own, group)
            outcome = outcome_of(criterion, found)
            fails = outcome == "met" and any(
                outcome_of(criterion, estimate(criterion, draws, group)) != "met" for draws in worst
            )
            judgements.append(
                Judgement(
                    criterion=criterion,
                    group=group[1] if criterion.in_each else None,
                    estimate=found,
                    outcome="inconclusive" if fails else outcome,
                    fails_worst_case=fails,
                )
            )
    bars = {
        "looked_ahead": look_ahead == "detected",
        "too_much_unscored": unscored_share > plan.max_unscored or unscored_share == 1,
        "audit_inconclusive": look_ahead == "inconclusive",
    }
    outcomes = {judgement.outcome for judgement in judgements}
    verdict: Verdict = "pass"
    if bars["looked_ahead"] or bars["too_much_unscored"] or "not_met" in outcomes:
        verdict = "fail"
    elif not judgements:
        verdict = "not_judged"
    elif bars["audit_inconclusive"] or "inconclusive" in outcomes:
        verdict = "inconclusive"
    standing = [bar for bar, stands in bars.items() if stands]
    return Acceptance.model_validate({"verdict": verdict, "bars": standing, "criteria": judgements})
