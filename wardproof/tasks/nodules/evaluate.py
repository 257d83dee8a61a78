"""Turn runs on scans, their labels, a plan and any overrides into the evaluation object."""

import itertools
from collections import defaultdict
from collections.abc import Mapping

from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.catalog.runs import provenance_of
from wardproof.catalog.session import Session
from wardproof.metrics import acceptance
from wardproof.metrics.bootstrap import (
    MIN_EVENTS,
    WHOLE,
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
from wardproof.schemas.evaluation import INTERVALS_VERSION, Acceptance
from wardproof.schemas.runs import Run
from wardproof.tasks.nodules.metrics.match_review import MatchOverride, overridden, ruling_of
from wardproof.tasks.nodules.metrics.matching import MatchOutcome
from wardproof.tasks.nodules.metrics.scorecard import NoduleCard, NoduleTruth
from wardproof.tasks.nodules.overrides import MatchOverrides
from wardproof.tasks.nodules.population import MatchedMarks, groups_of, scope_of, summarise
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
_Key = tuple[str, bool]  # a vendor, and whether its overrides stand


def evaluate_scans(
    session: Session,
    cohort: ScanCohort,
    labels: ScanLabels,
    summary: ScanLabelSummary,
    runs: Mapping[str, Run[Detections]],
    plan: NodulePlan,
) -> NoduleEvaluation:
    scope = scope_of(cohort, labels, plan)
    marked = {name: MatchedMarks.of(scope, runs[name]) for name in sorted(runs)}
    rulings = {
        x: MatchOverrides(session, summary.hash, runs[x].hash, scope, y).by_mark()
        for x, y in marked.items()
    }
    changed = {name: _changes(marked[name], own) for name, own in rulings.items()}
    matchings = {(name, False): (x.above, x.every) for name, x in marked.items()}
    for name, x in ((name, x) for name, x in marked.items() if changed[name]):
        above, every = (overridden(y, x.marks.scores, changed[name]) for y in (x.above, x.every))
        matchings[name, True] = above, every
    false = [marked[name].marks.take(above.false) for (name, _), (above, _) in matchings.items()]
    groups = groups_of(scope.truth, summary.reading.form, plan, false)
    cards = {
        key: NoduleCard(scope.truth, marked[key[0]].marks, *x, groups, scored=marked[key[0]].scored)
        for key, x in matchings.items()
    }
    statistics = {(key, x): y for key, card in cards.items() for x, y in card.statistics.items()}
    flat = resample(
        statistics,
        scope.truth.patient_ids,
        resamples=plan.resamples,
        seed=plan.seed,
        few=MIN_EVENTS,
    )
    draws: dict[_Key, dict[Group, dict[str, BootstrapSamples]]] = defaultdict(dict)
    for (key, group), own in flat.items():
        draws[key][group] = own
    figures = {key: card.figures(draws[key]) for key, card in cards.items()}
    for key, found in figures.items():
        found["acceptance"] = _judge(plan, Performance(**found), draws[key], marked[key[0]])
    answered = [name for name, x in marked.items() if not x.failed.all()]
    places = ranks({name: figures[name, False]["f1"].value for name in answered})
    vendors = {}
    for name, x in marked.items():
        record, manifest = runs[name].record, runs[name].record.vendor.manifest
        vendors[name] = DetectorEvaluation(
            **figures[name, False],
            display_name=manifest.display_name or name,
            description=manifest.description,
            status="failed" if x.failed.all() else "incomplete" if x.failed.any() else "complete",
            rank=places.get(name),
            faults=record.faults,
            provenance=provenance_of(runs[name]),
            unscored_scans=x.failed.sum(),
            scored=x.scored,
            marked=bool(len(x.marks)),
            over_the_mark_limit=bool((x.every.fates == MatchOutcome.OVER_LIMIT).any()),
            doubtful_marks=len(x.doubts),
            doubtful_reviewed=len(x.doubts.keys() & rulings[name].keys()),
            with_overrides=Overridden(**figures[name, True], overrides=len(changed[name]))
            if changed[name]
            else None,
        )
    pairs = list(itertools.combinations(answered, 2))
    before, after = (
        compare(pairs, {x: draws[x, stand and bool(changed[x])][WHOLE] for x in answered}, COMPARED)
        for stand in (False, True)
    )
    return NoduleEvaluation(
        software_version=__version__,
        intervals_version=INTERVALS_VERSION,
        cohort=_with_shareable_groups(summarise(scope, groups), scope.truth),
        labels=summary,
        plan=plan,
        vendors=vendors,
        comparisons=before,
        comparisons_with_overrides=after if any(changed.values()) else [],
    )


def paired_samples(
    cohort: ScanCohort, labels: ScanLabels, runs: Mapping[str, Run[Detections]], plan: NodulePlan
) -> dict[str, dict[str, BootstrapSamples]]:
    """Return the figures that `compare` shows, for each run, on its report's resamples."""
    own = scope_of(cohort, labels, plan)
    marked = {name: MatchedMarks.of(own, run) for name, run in runs.items()}
    cards = {
        name: NoduleCard(own.truth, x.marks, x.above, x.every, (), scored=x.scored)
        for name, x in marked.items()
    }
    whole = {name: card.statistics[WHOLE] for name, card in cards.items()}
    return resample(
        whole, own.truth.patient_ids, resamples=plan.resamples, seed=plan.seed, few=MIN_EVENTS
    )


def _with_shareable_groups(cohort: ScanCohortSummary, truth: NoduleTruth) -> ScanCohortSummary:
    """A copy is made from the report alone, which does not say who is in which groups."""

    def cases(patient_ids: Texts, attributes: Mapping[str, Texts]) -> Cases:
        groups = [(x, name) for x in attributes for name in cohort.groups.get(x, ())]
        return Cases(patient_ids, {(x, name): attributes[x] == name for x, name in groups})

    scans = truth.nodules.scans
    of_nodules = {**truth.of_nodules, **{x: own[scans] for x, own in truth.of_scans.items()}}
    totals = [cases(truth.patient_ids[scans], of_nodules), cases(truth.patient_ids, truth.of_scans)]
    return cohort.model_copy(update={"shareable_groups": shareable_groups(cohort, totals)})


def _changes(
    marked: MatchedMarks, rulings: Mapping[int, MatchOverride]
) -> dict[int, MatchOverride]:
    """A ruling that only confirms the rule is no override."""
    return {x: y for x, y in rulings.items() if y != ruling_of(marked.above, x)}


def _judge(
    plan: NodulePlan, figures: Performance, draws: GroupSamples, own: MatchedMarks
) -> Acceptance:
    """Failing on a scan gains a vendor nothing that marking nothing would not.

    But it could leave out the sizes and compositions that it is unsure of. So where any is lacking,
    the worst case is that nothing is known of them.
    """

    def applies(metric: str, group: Group) -> bool:
        if group == WHOLE:
            return True
        cell = figures.groups[group[0]][group[1]]
        filled = cell.true_positives or cell.false_negatives
        filled = filled or (metric != "recall" and cell.false_positives)
        return bool(filled) and group[1] not in (NOT_GIVEN, NO_MAJORITY)

    lacking = {"size_error": figures.size_error.unsized, "right_composition": figures.unnamed}
    whole = {x: y for x, y in draws[WHOLE].items() if not lacking.get(x.partition(".")[0])}
    return acceptance.judge(
        plan,
        draws,
        [{**draws, WHOLE: whole}],
        {},
        look_ahead="not_checked",
        unscored_share=float(own.failed.mean()),
        applies=applies,
    )
