"""Judge a vendor against the plan's criteria."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from wardproof.metrics.assembly import estimate_of
from wardproof.metrics.bootstrap import WHOLE, Group, GroupSamples
from wardproof.schemas.evaluation import BASELINE, Acceptance, CriterionOutcome, Judgement, Verdict
from wardproof.schemas.metrics import Estimate
from wardproof.schemas.plan import AnyCriterion, AnyPlan
from wardproof.schemas.runs import LookAhead


def outcome_of(criterion: AnyCriterion, estimate: Estimate) -> CriterionOutcome:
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
    own: GroupSamples,
    worst: Sequence[GroupSamples],
    others: Mapping[str, GroupSamples],
    *,
    look_ahead: LookAhead,
    unscored_share: float,
    applies: Callable[[str, Group], bool] = lambda metric, group: True,
) -> Acceptance:
    """A vendor passes only if it meets every criterion, so none needs a wider interval."""

    def estimate(criterion: AnyCriterion, draws: GroupSamples, group: Group) -> Estimate:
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
