"""Draw the stays of a round at random, and foresee the intervals that they will give."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wardproof.annotation.chart_review.simulated import overturned
from wardproof.annotation.consensus import NOT_ASKED
from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.catalog.runs import last_runs, load_run
from wardproof.catalog.session import Session
from wardproof.metrics.assembly import estimate_of
from wardproof.schemas.base import Ints
from wardproof.schemas.ehr.adjudication import Sample, Stratum
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Predictions
from wardproof.schemas.errors import InputError
from wardproof.schemas.metrics import Estimate
from wardproof.tasks.risk.labels import load_labels
from wardproof.tasks.risk.metrics import sampling
from wardproof.tasks.risk.metrics.baselines import available
from wardproof.tasks.risk.metrics.headline import SepsisStatistic
from wardproof.tasks.risk.models import scored_models
from wardproof.tasks.risk.population import AnalysisSet, analysis_set, with_signs
from wardproof.tasks.risk.run.results import PREDICTIONS_CODEC
from wardproof.tasks.risk.schemas.plan import RiskPlan

FEWEST_READS = sampling.STRATA * sampling.FEWEST_IN_STRATUM
FORESEEN = ("utility", "hourly.auroc", "stay.time_matched_auroc", "stay.recall", "stay.precision")
_TRIALS, _TRIAL_PLAN = 15, RiskPlan(subgroups=(), resamples=200)


@dataclass(frozen=True)
class StaySample:
    """`stays` are in reading order. `models` are those whose intervals can be foreseen."""

    sample: Sample
    stays: Ints
    strata: Ints
    rule: Labels
    models: Mapping[str, Predictions]


def draw_sample(
    session: Session, cohort: StayCohort, reads: int, rule_name: str | None, flag: str, seed: int
) -> StaySample:
    rule, summary = load_labels(session, cohort.name, rule_name)
    if summary.adjudication and summary.adjudication.describes != "cohort":
        raise InputError(
            f"The label set {summary.name} covers only part of the cohort, so no sample of the "
            "whole can be drawn from it. Name a label set that a rule made."
        )
    timeline, frame = cohort.stays.timeline, rule.excluded == ""
    if not frame.any():
        raise InputError(f"The label set {summary.name} excludes every stay. Name another.")
    if reads < min(FEWEST_READS, frame.sum()):
        raise InputError(
            f"A sample needs at least {FEWEST_READS} stays, {sampling.FEWEST_IN_STRATUM} in each "
            "stratum. For fewer, list the stays; their figures then describe those stays only."
        )
    runs = {
        name: load_run(session, x, PREDICTIONS_CODEC)
        for name, x in last_runs(session, cohort.cases_hash, "sepsis").items()
    }
    models = {name: x.answers for name, x in scored_models(cohort, runs).items() if x.rankable}
    signs = with_signs(cohort)
    rules = available(signs)
    if flag in rules and flag not in models:
        models[flag] = rules[flag].answer(signs)
    if flag not in models:
        raise InputError(
            f"No model named {flag} has valid alerts on cohort {cohort.name}. Validate it first, "
            f"or use one of: {', '.join([*models, *rules])}."
        )
    strata = sampling.strata_of(rule, timeline.total(models[flag].alert) > 0)
    stays = sampling.draw(strata, reads, np.random.default_rng([seed, 3]))
    counts = zip(sampling.sizes_of(strata), sampling.sizes_of(strata[stays]), strict=True)
    sample = Sample(
        rule_labels=summary.name,
        flag=flag,
        seed=seed,
        stays=int(frame.sum()),
        patients=timeline.count_patients(frame),
        strata=tuple(
            Stratum(rule_septic=n > 1, flagged=n % 2 == 1, stays=size, drawn=drawn)
            for n, (size, drawn) in enumerate(counts)
        ),
    )
    return StaySample(sample, stays, strata, rule, models)


def expected_widths(cohort: StayCohort, drawn: StaySample) -> dict[str, dict[str, float | None]]:
    """Return each interval's median width, over other samples of this size with simulated reads."""
    trials = []
    for trial in range(_TRIALS):
        rng = np.random.default_rng([trial, 4])
        labels = overturned(cohort.stays.timeline, drawn.rule, rng)
        read = sampled(labels, drawn.strata, sampling.draw(drawn.strata, len(drawn.stays), rng))
        trials.append(headline(cohort, read, drawn.models, FORESEEN, _TRIAL_PLAN))
    return {
        name: {metric: _median_width([x[name][metric] for x in trials]) for metric in FORESEEN}
        for name in drawn.models
    }


def sampled(labels: Labels, strata: Ints, stays: Ints) -> Labels:
    """Return these labels as they would be known if only `stays` had been read."""
    unread = np.ones(len(strata), bool)
    unread[stays] = False
    return replace(labels, excluded=np.where(unread, NOT_ASKED, ""), strata=strata)


def headline(
    cohort: StayCohort,
    labels: Labels,
    models: Mapping[str, Predictions],
    metrics: tuple[str, ...],
    plan: RiskPlan,
) -> dict[str, dict[str, Estimate]]:
    """Return a few figures of each model, with the intervals that a report would give them."""
    scope, build = analysis_set(cohort, labels, plan), partial(_statistics, models)
    assert scope
    draws = scope.resample(build(scope), build)
    return {name: {x: estimate_of(x, own[x]) for x in metrics} for name, own in draws.items()}


def _statistics(
    models: Mapping[str, Predictions], scope: AnalysisSet
) -> dict[str, SepsisStatistic]:
    return {name: SepsisStatistic.of(scope.truth, scope.answers(x)) for name, x in models.items()}


def _median_width(estimates: list[Estimate]) -> float | None:
    widths = [x.high - x.low for x in estimates if x.low is not None and x.high is not None]
    return float(np.median(widths)) if 2 * len(widths) > len(estimates) else None
