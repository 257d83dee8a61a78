"""Turn runs, labels and a plan into the evaluation object. No container is started here."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from wardproof import __version__
from wardproof.metrics import acceptance, agreement
from wardproof.metrics.alerts import AlertStatistic
from wardproof.metrics.assembly import assemble
from wardproof.metrics.baselines import BASELINES
from wardproof.metrics.comparison import compare
from wardproof.metrics.ensemble import Vote, cross_fitted_vote
from wardproof.metrics.resampling import Draws, Statistic, resample
from wardproof.metrics.scorecard import WHOLE, Group, Scorecard
from wardproof.metrics.truth import Truth
from wardproof.pipeline.cohorts import Cohort
from wardproof.pipeline.scope import Scope, scope_of, summarise
from wardproof.schemas.evaluation import (
    BASELINE,
    ENSEMBLE,
    Ensemble,
    Evaluation,
    LabelSummary,
    ModelEvaluation,
    Provenance,
    Similarity,
)
from wardproof.schemas.labels import Labels
from wardproof.schemas.plan import Plan
from wardproof.schemas.runs import Run
from wardproof.schemas.stays import Answers
from wardproof.schemas.variables import PROTECTED_TRAITS

AllDraws = dict[str, dict[Group, dict[str, Draws]]]  # by model, group and metric


def evaluate(
    cohort: Cohort, labels: Labels, label_summary: LabelSummary, runs: Mapping[str, Run], plan: Plan
) -> Evaluation:
    with threadpool_limits(1):  # more threads would change the last digits
        scope, runs = scope_of(cohort, labels, plan), dict(sorted(runs.items()))
        answers = {name: scope.answers(run.answers) for name, run in runs.items()}
        baselines = {BASELINE + name: rule.answer(cohort.stays) for name, rule in BASELINES.items()}
        answers |= {key: scope.answers(own) for key, own in baselines.items()}
        cards = {name: _card(scope, own, runs.get(name)) for name, own in answers.items()}
        statistics = {name: card.statistics for name, card in cards.items()}
        statistics |= dict(_worst_cases(scope, runs, answers))
        ranked = [name for name, run in runs.items() if _rankable(run)]
        if len(ranked) > 1:
            alert, vote = cross_fitted_vote(scope.truth, [answers[name].alert for name in ranked])
            together = AlertStatistic(scope.truth, alert)
            statistics[ENSEMBLE] = {WHOLE: together}
        draws = _resampled(statistics, scope.truth)
        figures = {name: card.figures(draws[name]) for name, card in cards.items()}
        vendors = _vendors(runs, figures, draws, ranked, scope.truth)
        pairs = [*itertools.combinations(ranked, 2), *itertools.product(ranked, baselines)]
        with_ensemble = [(ENSEMBLE, name) for name in ranked if ENSEMBLE in draws]
        return Evaluation(
            task="sepsis",
            software_version=__version__,
            cohort=summarise(scope, labels),
            labels=label_summary,
            plan=plan,
            vendors=vendors,
            baselines={name: _baseline(name, figures[BASELINE + name]) for name in BASELINES},
            comparisons=compare(pairs + with_ensemble, {x: draws[x][WHOLE] for x in draws}),
            similarities=[_similarity(a, b, cards, answers, runs) for a, b in pairs],
            ensemble=_ensemble(ranked, vote, together, draws) if with_ensemble else None,
            rank_agreement=agreement.rank_agreement([vendors[name] for name in ranked]),
        )


def _card(scope: Scope, answers: Answers, run: Run | None) -> Scorecard:
    probability = run is not None and run.record.vendor.manifest.scale is None
    return Scorecard(scope.truth, answers, scope.groups, probability=probability, tunable=bool(run))


def _rankable(run: Run) -> bool:
    return run.record.look_ahead != "detected" and not np.isnan(run.answers.risk).all()


def _worst_cases(
    scope: Scope, runs: Mapping[str, Run], answers: Mapping[str, Answers]
) -> Iterator[tuple[str, dict[Group, Statistic]]]:
    """A vendor that saw whole stays could choose its gaps, so criteria must hold despite them."""
    for name, run in runs.items():
        chose = run.record.audit and _rankable(run) and np.isnan(answers[name].risk).any()
        if chose and scope.truth.plan.criteria:
            for n, filled in enumerate(acceptance.worst_cases(scope.truth, answers[name])):
                yield f"{name}/worst {n}", _card(scope, filled, run).statistics


def _resampled(statistics: Mapping[str, Mapping[Group, Statistic]], truth: Truth) -> AllDraws:
    flat = {(name, group): x for name, own in statistics.items() for group, x in own.items()}
    plan = truth.plan
    draws = resample(flat, truth.timeline.patient_ids, resamples=plan.resamples, seed=plan.seed)
    return {name: {group: draws[name, group] for group in own} for name, own in statistics.items()}


def _vendors(
    runs: Mapping[str, Run],
    figures: Mapping[str, dict[str, Any]],
    draws: AllDraws,
    ranked: list[str],
    truth: Truth,
) -> dict[str, ModelEvaluation]:
    utilities = {name: x for name in ranked if (x := figures[name]["utility"].value) is not None}
    vendors = {}
    for name, run in runs.items():
        record, manifest = run.record, run.record.vendor.manifest
        vendors[name] = ModelEvaluation(
            **figures[name],
            display_name=manifest.display_name or name,
            description=manifest.description,
            look_ahead=record.look_ahead,
            valid=record.look_ahead != "detected",
            rank=1 + sum(x > utilities[name] for x in utilities.values())
            if name in utilities
            else None,
            acceptance=acceptance.judge(
                truth.plan,
                draws[name],
                [own for key, own in draws.items() if key.startswith(f"{name}/")],
                draws,
                look_ahead=record.look_ahead,
                unscored_share=figures[name]["unscored_hours"] / truth.timeline.n_rows,
            ),
            faults=record.faults,
            audit=record.audit,
            provenance=_provenance(run),
        )
    return vendors


def _provenance(run: Run) -> Provenance:
    manifest, sandbox = run.record.vendor.manifest, run.record.sandbox
    relaxations = sandbox.relaxations() if sandbox else []
    return Provenance(
        version=manifest.version,
        image_id=run.record.vendor.image_id,
        contract=manifest.contract,
        variables=manifest.variables,
        protected_traits=[PROTECTED_TRAITS[x] for x in PROTECTED_TRAITS if x in manifest.variables],
        scale=manifest.scale,
        threshold=manifest.threshold,
        own_alerts=run.record.own_alerts,
        isolation="not isolated" if not sandbox else "relaxed" if relaxations else "isolated",
        relaxations=relaxations,
        limits=sandbox.limits if sandbox else None,
        run_hash=run.hash,
    )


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
    cards: Mapping[str, Scorecard],
    answers: Mapping[str, Answers],
    runs: Mapping[str, Run],
) -> Similarity:
    correlation = agreement.spearman(cards[a].levels, cards[b].levels)
    overlap = agreement.overlap(answers[a].alert, answers[b].alert)
    image = runs[a].record.vendor.image_id
    return Similarity(
        a=a,
        b=b,
        risk_correlation=correlation,
        alert_overlap=overlap,
        same_image=bool(image and b in runs and image == runs[b].record.vendor.image_id),
        same_model=(correlation or 0) >= agreement.SAME_MODEL
        or np.array_equal(answers[a].risk, answers[b].risk, equal_nan=True),
    )


def _ensemble(names: list[str], vote: Vote, together: AlertStatistic, draws: AllDraws) -> Ensemble:
    return Ensemble(
        **assemble(draws[ENSEMBLE][WHOLE], together.facts()),
        weights=dict(zip(names, vote.weights.tolist(), strict=True)),
        share_of_votes=vote.needed if np.isfinite(vote.needed) else None,
    )
