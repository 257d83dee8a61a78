"""Judge a vendor against the plan's criteria."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from wardproof.metrics.assembly import estimate_of
from wardproof.metrics.bootstrap import WHOLE_COHORT, Group, GroupSamples
from wardproof.schemas.evaluation import BASELINE, Acceptance, CriterionOutcome, Judgement, Verdict
from wardproof.schemas.metrics import Estimate
from wardproof.schemas.plan import AnyCriterion, AnyPlan
from wardproof.schemas.runs import LookAhead


def criterion_outcome(criterion: AnyCriterion, estimate: Estimate) -> CriterionOutcome:
    """Return whether an estimate meets a criterion.

    It is met if the whole interval is acceptable, and not met if none of it is.
    """
    if estimate.low is None or estimate.high is None:
        return "inconclusive"
    least = -np.inf if criterion.at_least is None else criterion.at_least
    most = np.inf if criterion.at_most is None else criterion.at_most
    if least <= estimate.low and estimate.high <= most:
        return "met"
    if estimate.high < least or estimate.low > most:
        return "not_met"
    return "inconclusive"


def judge(
    plan: AnyPlan,
    vendor: GroupSamples,
    worst_cases: Sequence[GroupSamples],
    models: Mapping[str, GroupSamples],
    *,
    look_ahead: LookAhead,
    unscored_share: float,
    applies: Callable[[str, Group], bool] = lambda metric, group: True,
) -> Acceptance:
    """Judge a vendor on each of the plan's criteria, and give the overall verdict.

    `worst_cases` are the vendor's samples with its gaps scored against it, and `models` holds the
    baselines. A vendor passes only if it meets every criterion, so none needs a wider interval.
    """
    judgements = []
    for criterion in plan.criteria:
        attribute = criterion.in_each or WHOLE_COHORT[0]
        groups = [
            group for group in vendor if group[0] == attribute and applies(criterion.metric, group)
        ]
        for group in groups or [(attribute, "(no group)")]:
            judgements.append(_judge_group(criterion, group, vendor, worst_cases, models))

    bars = {
        "looked_ahead": look_ahead == "detected",
        "too_much_unscored": unscored_share > plan.max_unscored or unscored_share == 1,
        "audit_inconclusive": look_ahead == "inconclusive",
    }
    return Acceptance.model_validate(
        {
            "verdict": _verdict(judgements, bars),
            "bars": [bar for bar, is_raised in bars.items() if is_raised],
            "criteria": judgements,
        }
    )


def _judge_group(
    criterion: AnyCriterion,
    group: Group,
    vendor: GroupSamples,
    worst_cases: Sequence[GroupSamples],
    models: Mapping[str, GroupSamples],
) -> Judgement:
    """Judge one criterion in one group. To be met, it must also be met in every worst case."""

    def estimate_from(by_group: GroupSamples) -> Estimate:
        samples = by_group.get(group, {}).get(criterion.metric)
        if samples is None:
            return Estimate(value=None, low=None, high=None)
        if criterion.baseline is None:
            return estimate_of(criterion.metric, samples)
        baseline = models[BASELINE + criterion.baseline][group][criterion.metric]
        return (samples - baseline).estimate(-np.inf, np.inf)

    estimate = estimate_from(vendor)
    outcome = criterion_outcome(criterion, estimate)
    fails_worst_case = outcome == "met" and any(
        criterion_outcome(criterion, estimate_from(worst_case)) != "met"
        for worst_case in worst_cases
    )
    return Judgement(
        criterion=criterion,
        group=group[1] if criterion.in_each else None,
        estimate=estimate,
        outcome="inconclusive" if fails_worst_case else outcome,
        fails_worst_case=fails_worst_case,
    )


def _verdict(judgements: Sequence[Judgement], bars: Mapping[str, bool]) -> Verdict:
    outcomes = {judgement.outcome for judgement in judgements}
    if bars["looked_ahead"] or bars["too_much_unscored"] or "not_met" in outcomes:
        return "fail"
    if not judgements:
        return "not_judged"
    if bars["audit_inconclusive"] or "inconclusive" in outcomes:
        return "inconclusive"
    return "pass"
