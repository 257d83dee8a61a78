"""Turn runs, labels and a plan into the evaluation object. No container is started here."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.catalog.session import Session
from wardproof.metrics import acceptance
from wardproof.metrics.assembly import assemble
from wardproof.metrics.bootstrap import WHOLE, BootstrapSamples, Group, Statistic
from wardproof.metrics.comparison import compare, ranks
from wardproof.metrics.sorted_scores import SortedScores
from wardproof.reports.differencing import Cases, shareable_groups
from wardproof.schemas.ehr.adjudication import WHY_WRONG, AlertReview
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Predictions
from wardproof.schemas.ehr.summary import CohortSummary, LabelSummary
from wardproof.schemas.evaluation import ALWAYS, BASELINE, ENSEMBLE, INTERVALS_VERSION
from wardproof.schemas.runs import Run
from wardproof.store.tags import Tags
from wardproof.tasks.risk import sensitivity
from wardproof.tasks.risk.metrics import model_agreement
from wardproof.tasks.risk.metrics.alerts import AlertStatistic, alerted_before_onset
from wardproof.tasks.risk.metrics.baselines import BASELINES, available
from wardproof.tasks.risk.metrics.ensemble import Vote, cross_fitted_vote
from wardproof.tasks.risk.metrics.headline import SepsisStatistic, coverage
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.metrics.scorecard import Scorecard
from wardproof.tasks.risk.metrics.worst_case import least_utilities, worst_cases
from wardproof.tasks.risk.models import ScoredModel, scored_models
from wardproof.tasks.risk.population import (
    AnalysisSet,
    analysis_set,
    sampling_frame,
    summarise,
    with_signs,
)
from wardproof.tasks.risk.schemas.evaluation import (
    Ensemble,
    ModelEvaluation,
    RiskEvaluation,
    Similarity,
)
from wardproof.tasks.risk.schemas.plan import RiskPlan
from wardproof.version import __version__

AllDraws = dict[str, dict[Group, dict[str, BootstrapSamples]]]  # by model, group and metric
Statistics = Mapping[tuple[str, Group], Statistic]


class _ModelMetrics:
    """Every model's figures and draws. `whole` has their answers on the whole cohort.

    One model is scored at a time, to spare memory. The seed gives each the same resamples.
    """

    def __init__(
        self,
        scope: AnalysisSet,
        entrants: Mapping[str, ScoredModel],
        whole: Mapping[str, Predictions],
        groups: Iterable[Group],
    ) -> None:
        self._scope, every = scope, (WHOLE, *groups)
        # A group that a sample missed is left empty.
        self.draws: AllDraws = defaultdict(lambda: {group: {} for group in every})
        self.figures = {
            name: self._score(name, whole[name], entrants.get(name))
            for name in sorted(whole, key=lambda x: x != ALWAYS)  # tuning is judged against it
        }
        self.ranked = [name for name, x in entrants.items() if x.rankable]
        self.ensemble = (
            self._vote([whole[x] for x in self.ranked]) if len(self.ranked) > 1 else None
        )

    def _score(self, name: str, whole: Predictions, entrant: ScoredModel | None) -> dict[str, Any]:
        def scored(scope: AnalysisSet) -> tuple[Statistics, Scorecard]:
            card = _card(scope, answers := scope.answers(whole), entrant)
            by_model = {name: card.statistics}
            by_model |= _worst_cases(scope, name, entrant, answers) if entrant else {}
            return {(x, group): y for x, own in by_model.items() for group, y in own.items()}, card

        statistics, card = scored(self._scope)
        self._resample(statistics, lambda x: scored(x)[0])
        for model in {x for x, _ in statistics} if entrant else ():
            own = self.draws[model][WHOLE]
            own["tuned.over_always"] = own["tuned.utility"] - self.draws[ALWAYS][WHOLE]["utility"]
        return card.figures(self.draws[name])

    def _vote(self, voters: list[Predictions]) -> Ensemble:
        def voted(scope: AnalysisSet) -> tuple[AlertStatistic, Vote]:
            alert, vote = cross_fitted_vote(scope.truth, [scope.answers(x).alert for x in voters])
            return AlertStatistic(scope.truth, alert), vote

        together, vote = voted(self._scope)
        self._resample({(ENSEMBLE, WHOLE): together}, lambda x: {(ENSEMBLE, WHOLE): voted(x)[0]})
        return Ensemble(
            **assemble(self.draws[ENSEMBLE][WHOLE], together.facts()),
            weights=dict(zip(self.ranked, vote.weights.tolist(), strict=True)),
            share_of_votes=vote.needed if np.isfinite(vote.needed) else None,
        )

    def _resample(self, statistics: Statistics, build: Callable[[AnalysisSet], Statistics]) -> None:
        for (name, group), own in self._scope.resample(statistics, build, lambda x: x[1]).items():
            self.draws[name][group] = own


def evaluate_with_tags(
    session: Session,
    cohort: StayCohort,
    labels: Labels,
    label_summary: LabelSummary,
    runs: Mapping[str, Run],
    plan: RiskPlan,
) -> RiskEvaluation:
    tags = {
        name: Tags(session.workspace.audit, cohort.cases_hash, x.provenance.run_hash).by_case()
        for name, x in scored_models(cohort, runs).items()
    }
    return evaluate(cohort, labels, label_summary, runs, plan, tags)


def evaluate(
    cohort: StayCohort,
    labels: Labels,
    label_summary: LabelSummary,
    runs: Mapping[str, Run],
    plan: RiskPlan,
    tags: Mapping[str, Mapping[str, str]] | None = None,
) -> RiskEvaluation:
    """`tags` says why alerts were wrong, by vendor and then stay."""
    with threadpool_limits(1):  # more threads would change the last digits
        scope, entrants = analysis_set(cohort, labels, plan), scored_models(cohort, runs)
        assert scope, "check_scope comes first"
        stays, frame = with_signs(cohort), sampling_frame(scope, labels)
        rules = available(stays)
        baselines = {BASELINE + name: rule.answer(stays) for name, rule in rules.items()}
        whole = {name: x.answers for name, x in entrants.items()} | baselines
        contest = _ModelMetrics(scope, entrants, whole, frame.groups)
        ranked, draws = contest.ranked, contest.draws
        answers = {name: frame.answers(own) for name, own in whole.items()}
        figures = {
            name: own | coverage(frame.truth.timeline, answers[name])
            for name, own in contest.figures.items()
        }
        for name, entrant in entrants.items():
            figures[name]["alert_review"] = _review(scope, entrant, (tags or {}).get(name, {}))
        vendors = _vendors(entrants, figures, draws, ranked, frame.truth)
        pairs = [*itertools.combinations(ranked, 2), *itertools.product(ranked, baselines)]
        with_ensemble = [(ENSEMBLE, name) for name in ranked if ENSEMBLE in draws]
        levels = {name: SortedScores(x.risk) for name, x in answers.items()}
        evaluation = RiskEvaluation(
            task="sepsis",
            software_version=__version__,
            intervals_version=INTERVALS_VERSION,
            cohort=_with_shareable_groups(summarise(scope, frame, labels), scope),
            labels=label_summary,
            plan=plan,
            vendors=vendors,
            baselines={name: _baseline(name, figures[BASELINE + name]) for name in rules},
            comparisons=compare(pairs + with_ensemble, {x: draws[x][WHOLE] for x in draws}),
            similarities=[_similarity(a, b, levels, answers, entrants) for a, b in pairs],
            ensemble=contest.ensemble,
            rank_agreement=model_agreement.rank_agreement([vendors[name] for name in ranked]),
        )
        if not cohort.imported:
            return evaluation
        events, valid = cohort.imported.events, {x: whole[x] for x in (*ranked, *baselines)}
        more = {
            "definitions": sensitivity.by_definition(
                cohort, events, labels, label_summary.definition, valid, ranked, plan
            ),
            "before_action": sensitivity.before_action(cohort, events, labels, valid, plan),
        }
        return evaluation.model_copy(update=more)


def paired_samples(
    cohort: StayCohort, labels: Labels, runs: Mapping[str, Run], plan: RiskPlan
) -> dict[str, dict[str, BootstrapSamples]]:
    """Return the figures that `compare` shows, for each run, on its report's resamples."""

    def statistics(own: AnalysisSet) -> dict[str, Statistic]:
        return {x: SepsisStatistic.of(own.truth, own.answers(y.answers)) for x, y in runs.items()}

    stays = analysis_set(cohort, labels, plan)
    assert stays, "it was scored before"
    return stays.resample(statistics(stays), statistics)


def _with_shareable_groups(cohort: CohortSummary, scope: AnalysisSet) -> CohortSummary:
    """A copy is made from the report alone, which does not say who is in which groups."""
    truth, stays = scope.truth, Cases(scope.truth.timeline.patient_ids, scope.groups)
    groups = shareable_groups(cohort, [stays.among(truth.septic), stays.among(~truth.septic)])
    return cohort.model_copy(update={"shareable_groups": groups})


def _card(scope: AnalysisSet, answers: Predictions, entrant: ScoredModel | None) -> Scorecard:
    probability = entrant is not None and entrant.provenance.scale is None
    return Scorecard(
        scope.truth, answers, scope.groups, probability=probability, tunable=bool(entrant)
    )


def _worst_cases(
    scope: AnalysisSet, name: str, entrant: ScoredModel, answers: Predictions
) -> dict[str, dict[Group, Statistic]]:
    """A vendor that saw whole stays could choose its gaps, so criteria must hold despite them."""
    audit = entrant.audit if entrant.rankable else None
    cases = worst_cases(scope.truth, answers, audit) if audit else ()
    return {f"{name}/worst {n}": _card(scope, x, entrant).statistics for n, x in enumerate(cases)}


def _review(
    scope: AnalysisSet, entrant: ScoredModel, tags: Mapping[str, str]
) -> AlertReview | None:
    """A tag counts only if its stay is a false alert under these labels."""
    truth = scope.truth
    false = alerted_before_onset(truth, scope.answers(entrant.answers).alert) & ~truth.septic
    counts = Counter(tags[x] for x in truth.timeline.stay_ids[false].tolist() if x in tags)
    in_order = {tag: counts[tag] for tag in WHY_WRONG if tag in counts}
    return AlertReview(false_alert_stays=int(false.sum()), tags=in_order) if counts else None


def _vendors(
    entrants: Mapping[str, ScoredModel],
    figures: Mapping[str, dict[str, Any]],
    draws: AllDraws,
    ranked: list[str],
    truth: ReferenceStandard,
) -> dict[str, ModelEvaluation]:
    rank_of = ranks(least_utilities(draws, ranked))
    vendors = {}
    for name, entrant in entrants.items():
        vendors[name] = ModelEvaluation(
            **figures[name],
            display_name=entrant.display_name,
            description=entrant.description,
            look_ahead=entrant.look_ahead,
            valid=entrant.look_ahead != "detected",
            rank=rank_of.get(name),
            acceptance=acceptance.judge(
                truth.plan,
                draws[name],
                [own for key, own in draws.items() if key.startswith(f"{name}/")],
                draws,
                look_ahead=entrant.look_ahead,
                unscored_share=figures[name]["unscored_hours"] / truth.timeline.n_rows,
            ),
            faults=entrant.faults,
            audit=entrant.audit,
            provenance=entrant.provenance,
        )
    return vendors


def _baseline(name: str, figures: dict[str, Any]) -> ModelEvaluation:
    rule = BASELINES[name]
    return ModelEvaluation(
        **figures,
        display_name=rule.display_name,
        description=rule.description,
        look_ahead="impossible",
        valid=True,
    )


def _similarity(
    a: str,
    b: str,
    levels: Mapping[str, SortedScores],
    answers: Mapping[str, Predictions],
    entrants: Mapping[str, ScoredModel],
) -> Similarity:
    correlation = model_agreement.spearman(levels[a], levels[b])
    overlap = model_agreement.overlap(answers[a].alert, answers[b].alert)
    image = entrants[a].provenance.image_id
    return Similarity(
        a=a,
        b=b,
        risk_correlation=correlation,
        alert_overlap=overlap,
        same_image=bool(image and b in entrants and image == entrants[b].provenance.image_id),
        same_model=(correlation or 0) >= model_agreement.SAME_MODEL
        or np.array_equal(answers[a].risk, answers[b].risk, equal_nan=True),
    )
