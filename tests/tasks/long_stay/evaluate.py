"""Label the stays by their length, and score each run against those labels."""

from collections.abc import Mapping

import numpy as np
from wardproof.tasks.long_stay.schemas import (
    LongStayCohort,
    LongStayEvaluation,
    LongStayModel,
    LongStayPlan,
)

from wardproof.catalog.cohorts import stored_cohort
from wardproof.catalog.ehr_cohorts import StayCohort, load_cohort
from wardproof.catalog.runs import provenance_of
from wardproof.catalog.session import Session
from wardproof.metrics import acceptance
from wardproof.metrics.assembly import assemble
from wardproof.metrics.auc import Ranking
from wardproof.metrics.bootstrap import WHOLE_COHORT, BootstrapSamples, Statistic, resample
from wardproof.schemas.base import Bools, digest
from wardproof.schemas.ehr.stays import Predictions
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import INTERVALS_VERSION, AnyLabelSummary
from wardproof.schemas.runs import Run, Status
from wardproof.version import __version__

LONG_HOURS = 48
Runs = Mapping[str, Run[Predictions]]


def load_labels(
    session: Session, cohort_name: str, name: str | None
) -> tuple[Bools, AnyLabelSummary]:
    """Return which stays are long. They follow from the cohort, so none is stored."""
    cohort = load_cohort(session, stored_cohort(session, cohort_name))
    is_long = cohort.stays.timeline.last_hours > LONG_HOURS
    description = f"stays of over {LONG_HOURS} hours"
    return is_long, AnyLabelSummary(name="length", hash=digest(is_long), description=description)


def check(cohort: StayCohort, labels: Bools, plan: LongStayPlan) -> None:
    if labels.all() or not labels.any():
        raise InputError(f"Cohort {cohort.name} needs both long and short stays. Use a larger one.")


def paired_samples(
    cohort: StayCohort, labels: Bools, runs: Runs, plan: LongStayPlan
) -> dict[str, dict[str, BootstrapSamples]]:
    """Return each run's metrics on the same resamples of patients."""

    def statistic(predictions: Predictions) -> Statistic:
        risks = np.nan_to_num(predictions.risk, nan=-np.inf)  # unscored is the lowest risk
        ranking = Ranking.of(risks, labels, np.arange(len(labels)), len(labels))
        return lambda weights: {"long_stay_auroc": ranking.areas(weights)[0]}

    statistics = {name: statistic(run.outputs) for name, run in runs.items()}
    patient_ids = cohort.stays.timeline.patient_ids
    return resample(statistics, patient_ids, resamples=plan.resamples, seed=plan.seed)


def evaluate(
    session: Session,
    cohort: StayCohort,
    labels: Bools,
    label_summary: AnyLabelSummary,
    runs: Runs,
    plan: LongStayPlan,
) -> LongStayEvaluation:
    samples = paired_samples(cohort, labels, runs, plan)
    timeline = cohort.stays.timeline
    return LongStayEvaluation(
        task="long_stay",
        software_version=__version__,
        intervals_version=INTERVALS_VERSION,
        cohort=LongStayCohort(
            name=cohort.name,
            hash=cohort.hash,
            synthetic=cohort.synthetic,
            stays=len(timeline),
            cell_patients=[timeline.count_patients(labels), timeline.count_patients(~labels)],
        ),
        labels=label_summary,
        plan=plan,
        vendors={name: evaluate_run(run, samples[name], plan) for name, run in runs.items()},
    )


def evaluate_run(
    run: Run[Predictions], samples: dict[str, BootstrapSamples], plan: LongStayPlan
) -> LongStayModel:
    unscored = float(np.isnan(run.outputs.risk).mean())
    status: Status = "failed" if unscored == 1 else "incomplete" if unscored else "complete"
    verdict = acceptance.judge(
        plan, {WHOLE_COHORT: samples}, [], {}, look_ahead="impossible", unscored_share=unscored
    )
    return LongStayModel(
        **assemble(samples, {"acceptance": verdict}),
        display_name=run.record.vendor.manifest.name,
        status=status,
        faults=run.record.faults,
        provenance=provenance_of(run),
    )
