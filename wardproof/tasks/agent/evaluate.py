"""Turn agents' runs, labels and a plan into the evaluation object. No container is started here."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.catalog.runs import provenance_of
from wardproof.catalog.session import Session
from wardproof.metrics import acceptance
from wardproof.metrics.assembly import assemble
from wardproof.metrics.bootstrap import WHOLE_COHORT, BootstrapSamples, Group, GroupSamples
from wardproof.metrics.comparison import compare, ranks
from wardproof.reference.staged.policy import Staged
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.summary import LabelSummary
from wardproof.schemas.evaluation import BASELINE, INTERVALS_VERSION
from wardproof.schemas.runs import Run
from wardproof.tasks.agent.environment.observations import Charts
from wardproof.tasks.agent.metrics import baselines
from wardproof.tasks.agent.metrics.scorecard import AgentStatistic, score_statistic
from wardproof.tasks.agent.metrics.survival import ClinicianPractice, estimate_survival
from wardproof.tasks.agent.population import AgentAnalysisSet, select_population
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation, AgentModelEvaluation
from wardproof.tasks.agent.schemas.metrics import Baseline
from wardproof.tasks.agent.schemas.plan import AgentPlan
from wardproof.tasks.risk.population import sampling_frame, summarise_cohort
from wardproof.version import __version__

# Each baseline's display name and description.
_BASELINES: dict[Baseline, tuple[str, str]] = {
    "staged": (
        "Staged work-up",
        "Requests white cells on one SIRS sign, suspects on two with labs, then requests lactate, "
        "and treats a low pressure with fluids and then vasopressors.",
    ),
    "best_blind": (
        "Best blind policy",
        "For each score, the best of some 60 scripts that know only the hour and the step, picked "
        "on these very stays. Its other figures are those of the best for easy.",
    ),
    "random": ("Random", "Takes any action with an equal chance, and suspects half the time."),
    "do_nothing": ("Do nothing", "Always monitors, and never suspects."),
}


def evaluate_agents(
    session: Session,
    cohort: StayCohort,
    labels: Labels,
    summary: LabelSummary,
    runs: Mapping[str, Run[Actions]],
    plan: AgentPlan,
) -> AgentEvaluation:
    """Score each vendor's run and each baseline, then rank, compare and judge the vendors."""
    population = select_population(cohort, labels, plan)
    stays = population.stays
    context = population.grading
    timeline = stays.reference.timeline
    pair_weights = context.reference.weights[context.pairs.stays[0]]
    best_blind = baselines.best_blind(timeline, context.graders, pair_weights)

    vendors = sorted(runs)
    actions = {name: runs[name].outputs.take(stays.rows) for name in vendors}
    actions |= _baseline_actions(population, best_blind["easy"], plan)
    samples, metrics = _measure(population, actions, best_blind, plan)

    answered = [name for name in vendors if metrics[name]["status"] != "failed"]
    signed_scores = [f"signed_scores.{task}" for task in population.episodes.tasks]
    overall = {name: by_group[WHOLE_COHORT] for name, by_group in samples.items()}
    rank_of = ranks({name: _mean_score(overall[name], signed_scores) for name in answered})
    to_compare = [
        *itertools.combinations(answered, 2),
        *itertools.product(answered, (BASELINE + "staged", BASELINE + "best_blind")),
    ]
    return AgentEvaluation(
        software_version=__version__,
        intervals_version=INTERVALS_VERSION,
        cohort=summarise_cohort(stays, sampling_frame(stays, labels), labels),
        labels=summary,
        plan=plan,
        episodes=population.episodes,
        vendors={
            name: _vendor_evaluation(
                name, runs[name], metrics[name], samples, plan, rank_of.get(name), timeline.n_rows
            )
            for name in vendors
        },
        baselines={
            name: AgentModelEvaluation(
                **metrics[BASELINE + name], display_name=display_name, description=description
            )
            for name, (display_name, description) in _BASELINES.items()
        },
        comparisons=compare(to_compare, overall, [*signed_scores, "utility"]),
    )


def paired_samples(
    cohort: StayCohort, labels: Labels, runs: Mapping[str, Run[Actions]], plan: AgentPlan
) -> dict[str, dict[str, BootstrapSamples]]:
    """Return the metrics that `compare` shows, for each run, on its report's resamples."""
    population = select_population(cohort, labels, plan)
    context = population.grading
    actions = {name: run.outputs.take(population.stays.rows) for name, run in runs.items()}
    scores = {name: score_statistic(context, actions[name]) for name in actions}
    others = {name: AgentStatistic(context, actions[name]) for name in actions}
    samples = population.resample(scores, others)
    suspicions = population.suspicions(actions)
    return {name: samples[name] | suspicions.get((name, WHOLE_COHORT), {}) for name in samples}


def _baseline_actions(
    population: AgentAnalysisSet, best_blind: Actions, plan: AgentPlan
) -> dict[str, Actions]:
    """Play each baseline on the stays, and return its actions under its key."""
    timeline = population.stays.reference.timeline
    charts = Charts(timeline, population.values)
    return {
        BASELINE + "staged": baselines.play(charts, lambda: Staged().act),
        BASELINE + "best_blind": best_blind,
        BASELINE + "random": baselines.at_random(timeline.n_rows, plan.seed),
        BASELINE + "do_nothing": Actions.idle(timeline.n_rows),
    }


def _measure(
    population: AgentAnalysisSet,
    actions: Mapping[str, Actions],
    best_blind: Mapping[str, Actions],
    plan: AgentPlan,
) -> tuple[Mapping[str, GroupSamples], dict[str, dict[str, Any]]]:
    """Return each agent's bootstrap samples by group, and the fields of its evaluation.

    `best_blind` has that baseline's actions for each grader, since each picks its own.
    """
    context = population.grading
    statistics = {name: AgentStatistic(context, actions[name]) for name in actions}
    scores = {}
    for name in actions:
        by_grader = best_blind if name == BASELINE + "best_blind" else None
        scores[name, WHOLE_COHORT] = score_statistic(context, actions[name], by_grader)
    in_groups = {
        (name, group): statistic.suspicions.within(members)
        for name, statistic in statistics.items()
        for group, members in population.stays.groups.items()
    }
    others = {(name, WHOLE_COHORT): statistic for name, statistic in statistics.items()} | in_groups
    samples = _with_grades(population.resample(scores, others))
    for (name, group), suspicion_samples in population.suspicions(actions).items():
        samples[name][group] |= suspicion_samples

    practice = _clinician_practice(population, plan)
    metrics = {}
    for name, statistic in statistics.items():
        groups: dict[str, dict[str, Any]] = defaultdict(dict)
        for group in population.stays.groups:
            attribute, value = group
            facts = in_groups[name, group].facts()
            groups[attribute][value] = assemble(samples[name][group], facts)
        fields = assemble(samples[name][WHOLE_COHORT], statistic.facts())
        fields |= _completeness(population, actions[name])
        fields["groups"] = groups
        fields["off_policy"] = practice and estimate_survival(
            practice, actions[name], resamples=plan.resamples, seed=plan.seed
        )
        metrics[name] = fields
    return samples, metrics


def _mean_score(samples: Mapping[str, BootstrapSamples], metrics: list[str]) -> float | None:
    """Return the mean that vendors are ranked by, rounded so that equal scores tie."""
    mean = float(np.mean([samples[metric].value for metric in metrics]))
    return None if np.isnan(mean) else round(mean, 9)


def _with_grades(
    flat: Mapping[tuple[str, Group], dict[str, BootstrapSamples]],
) -> dict[str, dict[Group, dict[str, BootstrapSamples]]]:
    """Add each `scores.*` metric, reusing the bootstrap samples of `signed_scores.*`.

    The result is nested by agent, and then by group.
    """
    nested: dict[str, dict[Group, dict[str, BootstrapSamples]]] = defaultdict(dict)
    for (name, group), by_metric in flat.items():
        grades = {
            metric.removeprefix("signed_"): samples
            for metric, samples in by_metric.items()
            if metric.startswith("signed_")
        }
        nested[name][group] = by_metric | grades
    return nested


def _clinician_practice(population: AgentAnalysisSet, plan: AgentPlan) -> ClinicianPractice | None:
    """Model what clinicians did, if the cohort has treatments and outcomes."""
    if not population.care:
        return None
    reference = population.stays.reference
    return ClinicianPractice.of(
        reference.timeline,
        population.values,
        population.care,
        weights=reference.weights,
        horizon=plan.horizon,
    )


def _completeness(population: AgentAnalysisSet, actions: Actions) -> dict[str, Any]:
    """Return an agent's status, and how many hours and stays lack a valid action."""
    lacking = ~actions.valid
    if lacking.all():
        status = "failed"
    elif lacking.any():
        status = "incomplete"
    else:
        status = "complete"
    return {
        "status": status,
        "unscored_hours": int(lacking.sum()),
        "unscored_stays": int(np.count_nonzero(population.stays.reference.timeline.total(lacking))),
    }


def _vendor_evaluation(
    name: str,
    run: Run[Actions],
    metrics: dict[str, Any],
    samples: Mapping[str, GroupSamples],
    plan: AgentPlan,
    rank: int | None,
    hours: int,
) -> AgentModelEvaluation:
    """Join a vendor's metrics with its provenance, its rank and its verdict under the plan."""
    manifest = run.record.vendor.manifest
    unscored = metrics["unscored_hours"] / hours
    return AgentModelEvaluation(
        **metrics,
        display_name=manifest.display_name or manifest.name,
        description=manifest.description,
        rank=rank,
        faults=run.record.faults,
        provenance=provenance_of(run),
        acceptance=acceptance.judge(
            plan, samples[name], [], samples, look_ahead="impossible", unscored_share=unscored
        ),
    )
