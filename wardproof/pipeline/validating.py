"""`validate`: run each vendor, score the runs, and write the report folder."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from wardproof.cohort.icu.synthetic import synthetic_cohort
from wardproof.pipeline import cohorts
from wardproof.pipeline.evaluating import evaluate
from wardproof.pipeline.publishing import publish
from wardproof.pipeline.running import check_runnable, obtain_run
from wardproof.pipeline.session import Session
from wardproof.pipeline.vendors import BUNDLED, find_vendor
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import Evaluation
from wardproof.schemas.plan import Plan
from wardproof.tables.settings import read_settings

DEMO_STAYS = 3000
DEMO_SEED = 2019


def validate(
    session: Session,
    cohort_name: str,
    vendor_names: Sequence[str],
    out: Path,
    *,
    labels_name: str | None = None,
    plan_path: Path | None = None,
    jobs: int | None = None,
    rerun: bool = False,
) -> Evaluation:
    """Everything that can be checked is checked before the first container starts."""
    plan = _plan(plan_path, labels_name)
    _check_writable(out)
    vendors = [find_vendor(session, name) for name in vendor_names]
    names = [vendor.manifest.name for vendor in vendors]
    if not names:
        raise InputError("No vendor was named. Give at least one.")
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"{twice} is named twice. A report takes one version of each vendor.")
    cohort = cohorts.load_cohort(session, cohorts.find_cohort(session, cohort_name))
    labels, label_summary = cohorts.load_labels(session, cohort.name, str(plan.labels))
    for vendor in vendors:
        check_runnable(session, cohort, vendor, rerun=rerun)
    runs = {}
    for name, vendor in zip(names, vendors, strict=True):
        runs[name] = obtain_run(session, cohort, vendor, jobs=jobs, rerun=rerun)
        for fault in runs[name].run.record.faults:
            session.progress.say(f"{name}: {fault.message} ({fault.cause}).")
        if runs[name].run.record.faults and any(runs[name].logs.glob("*.log")):
            session.progress.say(f"{name}: its logs may hold patient data: {runs[name].logs}")
    session.progress.say(f"Scoring, with {plan.resamples:,} resamples of patients")
    evaluation = evaluate(cohort, labels, label_summary, runs, plan)
    session.progress.say("Writing the report")
    publish(out, evaluation, cohort, {name: stored.run for name, stored in runs.items()})
    return evaluation


def demo(session: Session, out: Path, *, plan_path: Path | None = None) -> Evaluation:
    """Validate the bundled models on a seeded synthetic cohort."""
    session.progress.say(f"Generating {DEMO_STAYS:,} synthetic stays")
    stays, labels = synthetic_cohort(DEMO_STAYS, seed=DEMO_SEED)
    cohort = cohorts.store_cohort(session, "demo", stays, labels, may_rename=True)
    return validate(session, cohort.name, list(BUNDLED), out, plan_path=plan_path)


def _plan(path: Path | None, labels_name: str | None) -> Plan:
    plan = read_settings(path, Plan) if path else Plan()
    if plan.labels and labels_name and plan.labels != labels_name:
        raise InputError(
            f"{path} fixes the labels as {plan.labels}, but --labels is {labels_name}. "
            "Leave out --labels, or change the plan."
        )
    return plan.model_copy(update={"labels": plan.labels or labels_name or cohorts.SOURCE_LABELS})


def _check_writable(out: Path) -> None:
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"{out} cannot be written: {error.strerror}. Name another --out."
        ) from None
