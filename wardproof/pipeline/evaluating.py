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
from wardproof.metrics.baselines import BASELINES, available
from wardproof.metrics.comparison import compare
from wardproof.metrics.ensemble import Vote, cross_fitted_vote
from wardproof.metrics.resampling import Draws, Statistic, resample
from wardproof.metrics.scorecard import WHOLE, Group, Scorecard
from wardproof.metrics.truth import Truth
from wardproof.pipeline import sensitivity
from wardproof.pipeline.cohorts import Cohort
from wardproof.pipeline.entrants import Entrant, entrants_of
from wardproof.pipeline.scope import Scope, scope_of, summarise, with_signs
from wardproof.schemas.evaluation import (
    BASELINE,
    ENSEMBLE,
    Ensemble,
    Evaluation,
    LabelSummary,
    ModelEvaluation,
    Similarity,
)
from wardproof.schemas.labels import Labels
from wardproof.schemas.plan import Plan
from wardproof.schemas.runs import Run
from wardproof.schemas.stays import Answers

AllDraws = dict[str, dict[Group, dict[str, Draws]]]  # by model, group and metric


def evaluate(
    cohort: Cohort, labels: Labels, label_summary: LabelSummary, runs: Mapping[str, Run], plan: Plan
) -> Evaluation:
    with threadpool_limits(1):  # more threads would change the last digits
        scope, entrants = scope_of(cohort, labels, plan), entrants_of(cohort, runs)
        assert scope, "check_scope comes first"
        stays = with_signs(cohort)
        rules = available(stays)
        baselines = {BASELINE + name: rule.answer(stays) for name, rule in rules.items()}
        whole = {name: x.answers for name, x in entrants.items()} | baselines
        answers = {name: scope.answers(own) for name, own in whole.items()}
        cards = {name: _card(scope, own, entrants.get(name)) for name, own in answers.items()}
        statistics = {name: card.statistics for name, card in cards.items()}
        statistics |= dict(_worst_cases(scope, entrants, answers))
        ranked = [name for name, x in entrants.items() if x.rankable]
        if len(ranked) > 1:
            alert, vote = cross_fitted_vote(scope.truth, [answers[name].alert for name in ranked])
            together = AlertStatistic(scope.truth, alert)
            statistics[ENSEMBLE] = {WHOLE: together}
        draws = _resampled(statistics, scope.truth)
        figures = {name: card.figures(draws[name]) for name, card in cards.items()}
        vendors = _vendors(entrants, figures, draws, ranked, scope.truth)
        pairs = [*itertools.combinations(ranked, 2), *itertools.product(ranked, baselines)]
        with_ensemble = [(ENSEMBLE, name) for name in ranked if ENSEMBLE in draws]
        evaluation = Evaluation(
            task="sepsis",
            software_version=__version__,
            cohort=summarise(scope, labels),
            labels=label_summary,
            plan=plan,
            vendors=vendors,
            baselines={name: _baseline(name, figures[BASELINE + name]) for name in rules},
            comparisons=compare(pairs + with_ensemble, {x: draws[x][WHOLE] for x in draws}),
            similarities=[_similarity(a, b, cards, answers, entrants) for a, b in pairs],
            ensemble=_ensemble(ranked, vote, together, draws) if with_ensemble else None,
            rank_agreement=agreement.rank_agreement([vendors[name] for name in ranked]),
        )
        if not cohort.imported:
            return evaluation
        events, valid = cohort.imported.events, {x: whole[x] for x in (*ranked, *baselines)}
        more = {
            "definitions": sensitivity.by_definition(cohort, events, labels, valid, ranked, plan),
            "before_action": sensitivity.before_action(cohort, events, labels, valid, plan),
        }
        return evaluation.model_copy(update=more)


def _card(scope: Scope, answers: Answers, entrant: Entrant | None) -> Scorecard:
    probability = entrant is not None and entrant.provenance.scale is None
    return Scorecard(
        scope.truth, answers, scope.groups, probability=probability, tunable=bool(entrant)
    )


def _worst_cases(
    scope: Scope, entrants: Mapping[str, Entrant], answers: Mapping[str, Answers]
) -> Iterator[tuple[str, dict[Group, Statistic]]]:
    """A vendor that saw whole stays could choose its gaps, so criteria must hold despite them."""
    for name, entrant in entrants.items():
        chose = entrant.audit and entrant.rankable and np.isnan(answers[name].risk).any()
        if chose and scope.truth.plan.criteria:
            for n, filled in enumerate(acceptance.worst_cases(scope.truth, answers[name])):
                yield f"{name}/worst {n}", _card(scope, filled, entrant).statistics


def _resampled(statistics: Mapping[str, Mapping[Group, Statistic]], truth: Truth) -> AllDraws:
    flat = {(name, group): x for name, own in statistics.items() for group, x in own.items()}
    plan = truth.plan
    draws = resample(flat, truth.timeline.patient_ids, resamples=plan.resamples, seed=plan.seed)
    return {name: {group: draws[name, group] for group in own} for name, own in statistics.items()}


def _vendors(
    entrants: Mapping[str, Entrant],
    figures: Mapping[str, dict[str, Any]],
    draws: AllDraws,
    ranked: list[str],
    truth: Truth,
) -> dict[str, ModelEvaluation]:
    ranks = sensitivity.ranks({name: figures[name]["utility"].value for name in ranked})
    vendors = {}
    for name, entrant in entrants.items():
        vendors[name] = ModelEvaluation(
            **figures[name],
            display_name=entrant.display_name,
            description=entrant.description,
            look_ahead=entrant.look_ahead,
            valid=entrant.look_ahead != "detected",
            rank=ranks.get(name),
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
    cards: Mapping[str, Scorecard],
    answers: Mapping[str, Answers],
    entrants: Mapping[str, Entrant],
) -> Similarity:
    correlation = agreement.spearman(cards[a].levels, cards[b].levels)
    overlap = agreement.overlap(answers[a].alert, answers[b].alert)
    image = entrants[a].provenance.image_id
    return Similarity(
        a=a,
        b=b,
        risk_correlation=correlation,
        alert_overlap=overlap,
        same_image=bool(image and b in entrants and image == entrants[b].provenance.image_id),
        same_model=(correlation or 0) >= agreement.SAME_MODEL
        or np.array_equal(answers[a].risk, answers[b].risk, equal_nan=True),
    )


def _ensemble(names: list[str], vote: Vote, together: AlertStatistic, draws: AllDraws) -> Ensemble:
    return Ensemble(
        **assemble(draws[ENSEMBLE][WHOLE], together.facts()),
        weights=dict(zip(names, vote.weights.tolist(), strict=True)),
        share_of_votes=vote.needed if np.isfinite(vote.needed) else None,
    )
