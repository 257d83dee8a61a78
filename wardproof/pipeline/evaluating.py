"""Turn runs, labels and a plan into the evaluation object. No container is started here."""

import itertools
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from wardproof import __version__
from wardproof.metrics.baselines import BASELINES
from wardproof.metrics.comparison import simultaneous
from wardproof.metrics.curves import threshold_curve
from wardproof.metrics.resampling import Draws, Statistic, on_cases, resample
from wardproof.metrics.sepsis import SepsisStatistic, coverage
from wardproof.metrics.truth import Truth
from wardproof.pipeline.cohorts import Cohort
from wardproof.pipeline.running import StoredRun
from wardproof.schemas.evaluation import (
    CohortSummary,
    Comparison,
    Evaluation,
    LabelSummary,
    ModelEvaluation,
    Provenance,
)
from wardproof.schemas.labels import Labels
from wardproof.schemas.plan import Plan

_COMPARED = ("utility", "hourly.auroc", "stay.time_matched_auroc")
_WHOLE = ("", "")


def evaluate(
    cohort: Cohort,
    labels: Labels,
    label_summary: LabelSummary,
    runs: Mapping[str, StoredRun],
    plan: Plan,
) -> Evaluation:
    timeline = cohort.stays.timeline
    kept = np.flatnonzero(labels.excluded == "")
    answers = {name: stored.run.answers for name, stored in runs.items()}
    answers |= {f"baseline:{name}": rule.answer(cohort.stays) for name, rule in BASELINES.items()}
    members = {_WHOLE: np.arange(len(kept))} | {
        (attribute, str(value)): np.flatnonzero(values[kept] == value)
        for attribute, values in cohort.stays.attributes.items()
        for value in np.unique(values[kept])
    }
    truths, parts = {}, {}
    statistics: dict[Any, Statistic] = {}
    for group, cases in members.items():
        stays = kept[cases]
        truths[group] = Truth(timeline.take(stays), labels.take(stays), plan.utility)
        for model, own in answers.items():
            parts[model, group] = SepsisStatistic(truths[group], own.take(timeline.rows(stays)))
            statistics[model, group] = on_cases(parts[model, group], cases)
    truth = truths[_WHOLE]
    draws = resample(
        statistics, truth.timeline.patient_ids, resamples=plan.resamples, seed=plan.seed
    )

    def figures(model: str) -> dict[str, Any]:
        own = answers[model].take(timeline.rows(kept))
        by_group = {group: parts[model, group].figures(draws[model, group]) for group in members}
        return (
            dict(by_group[_WHOLE])
            | coverage(truth.timeline, own)
            | {
                "groups": _nested(by_group),
                "curve": threshold_curve(truth, own),
            }
        )

    vendors = {name: _vendor(stored, figures(name)) for name, stored in runs.items()}
    baselines = {
        name: ModelEvaluation(
            display_name=rule.display_name,
            description=rule.description,
            look_ahead="impossible",
            valid=True,
            **figures(f"baseline:{name}"),
        )
        for name, rule in BASELINES.items()
    }
    ranked = [name for name, x in vendors.items() if x.valid and x.status != "failed"]
    counts = {group: own.counts() for group, own in truths.items()}
    return Evaluation(
        task="sepsis",
        software_version=__version__,
        cohort=CohortSummary(
            **dict(counts[_WHOLE]),
            name=cohort.name,
            hash=cohort.hash,
            synthetic=cohort.synthetic,
            excluded=Counter(labels.excluded[labels.excluded != ""].tolist()),
            groups=_nested(counts),
        ),
        labels=label_summary,
        plan=plan,
        vendors=_with_ranks(vendors, ranked),
        baselines=baselines,
        comparisons=_compare(ranked, {model: draws[model, _WHOLE] for model in answers}),
    )


def _nested(by_group: Mapping[tuple[str, str], Any]) -> dict[str, dict[str, Any]]:
    nested: dict[str, dict[str, Any]] = {}
    for (attribute, value), item in by_group.items():
        if attribute:
            nested.setdefault(attribute, {})[value] = item
    return nested


def _vendor(stored: StoredRun, figures: dict[str, Any]) -> ModelEvaluation:
    record = stored.run.record
    manifest, sandbox = record.vendor.manifest, record.sandbox
    relaxations = sandbox.relaxations() if sandbox else []
    return ModelEvaluation(
        display_name=manifest.display_name or manifest.name,
        description=manifest.description,
        look_ahead=record.look_ahead,
        valid=record.look_ahead != "detected",
        faults=record.faults,
        audit=record.audit,
        provenance=Provenance(
            version=manifest.version,
            image_id=record.vendor.image_id,
            contract=manifest.contract,
            variables=manifest.variables,
            threshold=manifest.threshold,
            own_alerts=record.own_alerts,
            isolation="not isolated" if not sandbox else "relaxed" if relaxations else "isolated",
            relaxations=relaxations,
            limits=sandbox.limits if sandbox else None,
            run_hash=stored.hash,
            earlier_runs=stored.earlier_runs,
        ),
        **figures,
    )


def _with_ranks(
    vendors: dict[str, ModelEvaluation], ranked: list[str]
) -> dict[str, ModelEvaluation]:
    utilities = {name: x for name in ranked if (x := vendors[name].utility.value) is not None}
    for name, own in utilities.items():
        rank = 1 + sum(other > own for other in utilities.values())
        vendors[name] = vendors[name].model_copy(update={"rank": rank})
    return vendors


def _compare(ranked: list[str], draws: Mapping[str, Mapping[str, Draws]]) -> list[Comparison]:
    baselines = [f"baseline:{name}" for name in BASELINES]
    pairs = [*itertools.combinations(ranked, 2), *itertools.product(ranked, baselines)]
    asked = [(a, b, metric) for metric in _COMPARED for a, b in pairs]
    intervals = simultaneous([draws[a][metric] - draws[b][metric] for a, b, metric in asked])
    return [
        Comparison(
            a=a,
            b=b,
            metric=metric,
            difference=x,
            verdict="a_better"
            if (x.low or 0) > 0
            else "b_better"
            if (x.high or 0) < 0
            else "not_shown",
        )
        for (a, b, metric), x in zip(asked, intervals, strict=True)
    ]
