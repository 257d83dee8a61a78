"""Turn runs on scans, their labels, a plan and any overrides into the evaluation object."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.catalog.runs import provenance_of
from wardproof.catalog.session import Session
from wardproof.metrics import acceptance
from wardproof.metrics.bootstrap import (
    MIN_EVENTS,
    WHOLE_COHORT,
    BootstrapSamples,
    Group,
    GroupSamples,
    resample,
)
from wardproof.metrics.comparison import compare, ranks
from wardproof.reports.differencing import Cases, shareable_groups
from wardproof.schemas.base import Texts
from wardproof.schemas.ct.findings import Detections
from wardproof.schemas.ct.labels import NO_MAJORITY, NOT_GIVEN, ScanLabels, ScanLabelSummary
from wardproof.schemas.evaluation import INTERVALS_VERSION, Acceptance, Comparison
from wardproof.schemas.runs import Run
from wardproof.tasks.nodules.metrics.match_review import MatchOverride, apply_overrides, as_ruling
from wardproof.tasks.nodules.metrics.matching import Matching, MatchOutcome
from wardproof.tasks.nodules.metrics.scorecard import DetectorScorecard, NoduleReference
from wardproof.tasks.nodules.overrides import MatchOverrides
from wardproof.tasks.nodules.population import (
    MatchedMarks,
    list_groups,
    select_population,
    summarise,
)
from wardproof.tasks.nodules.schemas.evaluation import (
    DetectorEvaluation,
    NoduleEvaluation,
    Overridden,
    ScanCohortSummary,
)
from wardproof.tasks.nodules.schemas.metrics import Performance
from wardproof.tasks.nodules.schemas.plan import NodulePlan
from wardproof.version import __version__

COMPARED = ("recall", "precision", "f1", "cpm")
_Variant = tuple[str, bool]  # a vendor's name, and whether its overrides are applied


def evaluate_scans(
    session: Session,
    cohort: ScanCohort,
    labels: ScanLabels,
    summary: ScanLabelSummary,
    runs: Mapping[str, Run[Detections]],
    plan: NodulePlan,
) -> NoduleEvaluation:
    """Score, rank and compare the detectors.

    Each is scored by the plan's matching rule alone, and again with reviewers' overrides if it has
    any. All of them share the same bootstrap samples.
    """
    population = select_population(cohort, labels, plan)
    reference = population.reference
    matched = {name: MatchedMarks.of(population, runs[name]) for name in sorted(runs)}
    rulings = {
        name: MatchOverrides(session, summary.hash, runs[name].hash, population, marks).by_mark()
        for name, marks in matched.items()
    }
    overrides = {name: _differing_rulings(matched[name], rulings[name]) for name in matched}

    matchings = _matchings(matched, overrides)
    false_marks = [
        matched[name].marks.take(above.is_false) for (name, _), (above, _) in matchings.items()
    ]
    groups = list_groups(reference, summary.reading.form, plan, false_marks)
    cards = {}
    for variant, (above, every) in matchings.items():
        vendor = matched[variant[0]]
        cards[variant] = DetectorScorecard(
            reference, vendor.marks, above, every, groups, scored=vendor.scored
        )

    samples = _bootstrap(cards, reference, plan)
    metrics = {variant: card.metrics(samples[variant]) for variant, card in cards.items()}
    for variant, fields in metrics.items():
        performance = Performance(**fields)
        fields["acceptance"] = _judge(plan, performance, samples[variant], matched[variant[0]])

    answered = [name for name, vendor in matched.items() if not vendor.failed.all()]
    rank_by_name = ranks({name: metrics[name, False]["f1"].value for name in answered})
    vendors = {}
    for name in matched:
        with_overrides = None
        if overrides[name]:
            with_overrides = Overridden(**metrics[name, True], overrides=len(overrides[name]))
        vendors[name] = DetectorEvaluation(
            **metrics[name, False],
            **_describe_run(name, runs[name], matched[name], rulings[name]),
            rank=rank_by_name.get(name),
            with_overrides=with_overrides,
        )

    comparisons = _compare([(name, False) for name in answered], samples)
    comparisons_with_overrides = []
    if any(overrides.values()):
        variants = [(name, bool(overrides[name])) for name in answered]
        comparisons_with_overrides = _compare(variants, samples)
    return NoduleEvaluation(
        software_version=__version__,
        intervals_version=INTERVALS_VERSION,
        cohort=_with_shareable_groups(summarise(population, groups), reference),
        labels=summary,
        plan=plan,
        vendors=vendors,
        comparisons=comparisons,
        comparisons_with_overrides=comparisons_with_overrides,
    )


def paired_samples(
    cohort: ScanCohort, labels: ScanLabels, runs: Mapping[str, Run[Detections]], plan: NodulePlan
) -> dict[str, dict[str, BootstrapSamples]]:
    """Return the metrics that `compare` shows, for each run, on its report's resamples."""
    population = select_population(cohort, labels, plan)
    reference = population.reference
    statistics = {}
    for name, run in runs.items():
        matched = MatchedMarks.of(population, run)
        card = DetectorScorecard(
            reference,
            matched.marks,
            matched.above_threshold,
            matched.at_any_score,
            (),
            scored=matched.scored,
        )
        statistics[name] = card.statistics[WHOLE_COHORT]
    return resample(
        statistics,
        reference.patient_ids,
        resamples=plan.resamples,
        seed=plan.seed,
        min_events=MIN_EVENTS,
    )


def _differing_rulings(
    matched: MatchedMarks, rulings: Mapping[int, MatchOverride]
) -> dict[int, MatchOverride]:
    """Return the rulings that differ from the rule's. One that confirms it is no override."""
    return {
        mark: ruling
        for mark, ruling in rulings.items()
        if ruling != as_ruling(matched.above_threshold, mark)
    }


def _matchings(
    matched: Mapping[str, MatchedMarks], overrides: Mapping[str, Mapping[int, MatchOverride]]
) -> dict[_Variant, tuple[Matching, Matching]]:
    """Return each variant's matching of the marks that reach the threshold, and of all marks."""
    matchings = {
        (name, False): (vendor.above_threshold, vendor.at_any_score)
        for name, vendor in matched.items()
    }
    for name, vendor in matched.items():
        if overrides[name]:
            matchings[name, True] = (
                apply_overrides(vendor.above_threshold, vendor.marks.scores, overrides[name]),
                apply_overrides(vendor.at_any_score, vendor.marks.scores, overrides[name]),
            )
    return matchings


def _bootstrap(
    cards: Mapping[_Variant, DetectorScorecard], reference: NoduleReference, plan: NodulePlan
) -> dict[_Variant, dict[Group, dict[str, BootstrapSamples]]]:
    """Resample patients once, and return every variant's metrics in every group."""
    statistics = {
        (variant, group): statistic
        for variant, card in cards.items()
        for group, statistic in card.statistics.items()
    }
    resampled = resample(
        statistics,
        reference.patient_ids,
        resamples=plan.resamples,
        seed=plan.seed,
        min_events=MIN_EVENTS,
    )
    samples: dict[_Variant, dict[Group, dict[str, BootstrapSamples]]] = defaultdict(dict)
    for (variant, group), by_metric in resampled.items():
        samples[variant][group] = by_metric
    return samples


def _describe_run(
    name: str, run: Run[Detections], matched: MatchedMarks, rulings: Mapping[int, MatchOverride]
) -> dict[str, Any]:
    """Return the fields of a `DetectorEvaluation` that describe the run and its marks."""
    manifest = run.record.vendor.manifest
    if matched.failed.all():
        status = "failed"
    elif matched.failed.any():
        status = "incomplete"
    else:
        status = "complete"
    return {
        "display_name": manifest.display_name or name,
        "description": manifest.description,
        "status": status,
        "faults": run.record.faults,
        "provenance": provenance_of(run),
        "unscored_scans": matched.failed.sum(),
        "scored": matched.scored,
        "marked": bool(len(matched.marks)),
        "over_the_mark_limit": bool(
            (matched.at_any_score.outcomes == MatchOutcome.OVER_LIMIT).any()
        ),
        "doubtful_marks": len(matched.ambiguous),
        "doubtful_reviewed": len(matched.ambiguous.keys() & rulings.keys()),
    }


def _compare(
    variants: Sequence[_Variant], samples: Mapping[_Variant, GroupSamples]
) -> list[Comparison]:
    """Compare every pair of vendors on the whole cohort, given one variant of each."""
    by_name = {name: samples[name, applied][WHOLE_COHORT] for name, applied in variants}
    return compare(list(itertools.combinations(by_name, 2)), by_name, COMPARED)


def _with_shareable_groups(
    cohort: ScanCohortSummary, reference: NoduleReference
) -> ScanCohortSummary:
    """Record in the summary which groups a copy for sharing may show.

    It is decided here because a copy is made from the report alone, which does not say who is in
    which groups.
    """

    def cases(patient_ids: Texts, attributes: Mapping[str, Texts]) -> Cases:
        members = {
            (attribute, value): values == value
            for attribute, values in attributes.items()
            for value in cohort.groups.get(attribute, ())
        }
        return Cases(patient_ids, members)

    nodule_scans = reference.nodules.scans
    from_scans = {name: values[nodule_scans] for name, values in reference.scan_attributes.items()}
    totals = [
        cases(reference.patient_ids[nodule_scans], {**reference.nodule_attributes, **from_scans}),
        cases(reference.patient_ids, reference.scan_attributes),
    ]
    return cohort.model_copy(update={"shareable_groups": shareable_groups(cohort, totals)})


def _judge(
    plan: NodulePlan, performance: Performance, samples: GroupSamples, matched: MatchedMarks
) -> Acceptance:
    """Judge a detector against the plan's acceptance criteria.

    Failing on a scan gains a vendor nothing that marking nothing would not. But it could leave out
    the sizes and compositions that it is unsure of. So where any is lacking, the worst case is that
    nothing is known of them.
    """

    def applies(metric: str, group: Group) -> bool:
        if group == WHOLE_COHORT:
            return True
        attribute, value = group
        counts = performance.groups[attribute][value]
        has_nodules = counts.true_positives or counts.false_negatives
        has_cases = has_nodules or (metric != "recall" and counts.false_positives)
        return bool(has_cases) and value not in (NOT_GIVEN, NO_MAJORITY)

    lacking = {
        "size_error": performance.size_error.unsized,
        "right_composition": performance.unnamed,
    }
    worst_case = {
        metric: values
        for metric, values in samples[WHOLE_COHORT].items()
        if not lacking.get(metric.partition(".")[0])
    }
    return acceptance.judge(
        plan,
        samples,
        [{**samples, WHOLE_COHORT: worst_case}],
        {},
        look_ahead="not_checked",
        unscored_share=float(matched.failed.mean()),
        applies=applies,
    )
