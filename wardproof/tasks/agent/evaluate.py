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
from wardproof.metrics.bootstrap import WHOLE, BootstrapSamples, Group, GroupSamples
from wardproof.metrics.comparison import compare, ranks
from wardproof.reference.staged.policy import Staged
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.summary import LabelSummary
from wardproof.schemas.evaluation import BASELINE, INTERVALS_VERSION
from wardproof.schemas.runs import Run
from wardproof.tasks.agent.environment.observations import Charts
from wardproof.tasks.agent.metrics import baselines as policies
from wardproof.tasks.agent.metrics.scorecard import AgentStatistic, graded
from wardproof.tasks.agent.metrics.survival import ClinicianPractice, off_policy
from wardproof.tasks.agent.population import AgentAnalysisSet, scope_of
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation, AgentModelEvaluation
from wardproof.tasks.agent.schemas.metrics import Baseline
from wardproof.tasks.agent.schemas.plan import AgentPlan
from wardproof.tasks.risk.population import sampling_frame, summarise
from wardproof.version import __version__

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
    scope = scope_of(cohort, labels, plan)
    course, timeline = scope.course, scope.stays.truth.timeline
    actions = {name: runs[name].answers.take(scope.stays.rows) for name in sorted(runs)}
    blind = policies.best_blind(
        timeline, course.graders, course.truth.weights[course.pairs.stays[0]]
    )
    baselines = {
        "staged": policies.play(Charts(timeline, scope.values), lambda: Staged().act),
        "best_blind": blind["easy"],
        "random": policies.at_random(timeline.n_rows, plan.seed),
        "do_nothing": Actions.idle(timeline.n_rows),
    }
    actions |= {BASELINE + name: x for name, x in baselines.items()}
    cards = {name: AgentStatistic(course, x) for name, x in actions.items()}
    scores = {
        (name, WHOLE): graded(course, x, blind if name == BASELINE + "best_blind" else None)
        for name, x in actions.items()
    }
    by_group = {
        (name, group): card.suspicions.within(members)
        for name, card in cards.items()
        for group, members in scope.stays.groups.items()
    }
    others = {(x, WHOLE): y for x, y in cards.items()} | by_group
    draws = _with_grades(scope.resample(scores, others))
    for (name, group), drawn in scope.suspicions(actions).items():
        draws[name][group] |= drawn
    figures, practice = {}, _practice(scope, plan)
    for name, card in cards.items():
        groups: dict[str, dict[str, Any]] = defaultdict(dict)
        for group in scope.stays.groups:
            groups[group[0]][group[1]] = assemble(draws[name][group], by_group[name, group].facts())
        figures[name] = assemble(draws[name][WHOLE], card.facts()) | {"groups": groups}
        figures[name] |= _played(scope, practice, actions[name], plan)
    answered = [name for name in sorted(runs) if figures[name]["status"] != "failed"]
    signed = [f"signed_scores.{x}" for x in scope.episodes.tasks]
    means = {x: float(np.mean([draws[x][WHOLE][y].value for y in signed])) for x in answered}
    places = ranks({x: None if np.isnan(y) else round(y, 9) for x, y in means.items()})
    pairs = itertools.chain(
        itertools.combinations(answered, 2),
        itertools.product(answered, (BASELINE + x for x in ("staged", "best_blind"))),
    )
    return AgentEvaluation(
        software_version=__version__,
        intervals_version=INTERVALS_VERSION,
        cohort=summarise(scope.stays, sampling_frame(scope.stays, labels), labels),
        labels=summary,
        plan=plan,
        episodes=scope.episodes,
        vendors={
            name: _vendor(
                name, runs[name], figures[name], draws, plan, places.get(name), timeline.n_rows
            )
            for name in sorted(runs)
        },
        baselines={
            name: AgentModelEvaluation(**figures[BASELINE + name], display_name=x, description=y)
            for name, (x, y) in _BASELINES.items()
        },
        comparisons=compare(
            list(pairs), {x: y[WHOLE] for x, y in draws.items()}, [*signed, "utility"]
        ),
    )


def paired_samples(
    cohort: StayCohort, labels: Labels, runs: Mapping[str, Run[Actions]], plan: AgentPlan
) -> dict[str, dict[str, BootstrapSamples]]:
    """Return the figures that `compare` shows, for each run, on its report's resamples."""
    own = scope_of(cohort, labels, plan)
    actions = {x: y.answers.take(own.stays.rows) for x, y in runs.items()}
    scores = {x: graded(own.course, y) for x, y in actions.items()}
    draws = own.resample(scores, {x: AgentStatistic(own.course, y) for x, y in actions.items()})
    suspicions = own.suspicions(actions)
    return {name: x | suspicions.get((name, WHOLE), {}) for name, x in draws.items()}


def _with_grades(
    flat: Mapping[tuple[str, Group], dict[str, BootstrapSamples]],
) -> dict[str, dict[Group, dict[str, BootstrapSamples]]]:
    """A grade has its signed score's resamples."""
    draws: dict[str, dict[Group, dict[str, BootstrapSamples]]] = defaultdict(dict)
    for (name, group), own in flat.items():
        grades = {x.removeprefix("signed_"): y for x, y in own.items() if x.startswith("signed_")}
        draws[name][group] = own | grades
    return draws


def _practice(scope: AgentAnalysisSet, plan: AgentPlan) -> ClinicianPractice | None:
    if not scope.care:
        return None
    truth = scope.stays.truth
    return ClinicianPractice.of(
        truth.timeline, scope.values, scope.care, weights=truth.weights, horizon=plan.horizon
    )


def _played(
    scope: AgentAnalysisSet, practice: ClinicianPractice | None, actions: Actions, plan: AgentPlan
) -> dict[str, Any]:
    truth, lacking = scope.stays.truth, ~actions.valid
    estimate = practice and off_policy(practice, actions, resamples=plan.resamples, seed=plan.seed)
    return {
        "status": "failed" if lacking.all() else "incomplete" if lacking.any() else "complete",
        "unscored_hours": int(lacking.sum()),
        "unscored_stays": int(np.count_nonzero(truth.timeline.total(lacking))),
        "off_policy": estimate,
    }


def _vendor(
    name: str,
    run: Run[Actions],
    figures: dict[str, Any],
    draws: Mapping[str, GroupSamples],
    plan: AgentPlan,
    rank: int | None,
    hours: int,
) -> AgentModelEvaluation:
    manifest, unscored = run.record.vendor.manifest, figures["unscored_hours"] / hours
    return AgentModelEvaluation(
        **figures,
        display_name=manifest.display_name or manifest.name,
        description=manifest.description,
        rank=rank,
        faults=run.record.faults,
        provenance=provenance_of(run),
        acceptance=acceptance.judge(
            plan, draws[name], [], draws, look_ahead="impossible", unscored_share=unscored
        ),
    )
