"""What has been tried on a cohort, as the audit log tells it."""

from wardproof.catalog.session import Session
from wardproof.schemas.base import digest
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.schemas.evidence import History
from wardproof.schemas.plan import AnyPlan

RUN_START = "run.start"
_PLAN_FIX = "plan.fix"


def log_plan(session: Session, cases_hash: str, labels_hash: str, plan: AnyPlan) -> None:
    """Log the plan before any metric is seen, so that shopping for a kinder one shows."""
    content = plan.model_dump(mode="json")
    session.workspace.audit.append(
        _PLAN_FIX, stays=cases_hash, labels=labels_hash, hash=digest(plan), plan=content
    )


def count_earlier_attempts(session: Session, cases_hash: str, evaluation: AnyEvaluation) -> History:
    """Count the plans, vendor versions and runs that were tried on these cases but not reported.

    Cases are known by content, so a new name or new subgroups for a cohort hide nothing.
    """

    def logged(action: str) -> list[dict[str, str]]:
        contents = (entry.content for entry in session.workspace.audit.entries(action))
        return [content for content in contents if content["stays"] == cases_hash]

    plans = {(entry["hash"], entry["labels"]) for entry in logged(_PLAN_FIX)}
    versions_by_run = {
        entry["run"]: (entry["vendor"], entry["version"]) for entry in logged(RUN_START)
    }
    reported_plan = (digest(evaluation.plan), evaluation.labels.hash)
    reported_versions = {
        (name, vendor.provenance.version)
        for name, vendor in evaluation.vendors.items()
        if vendor.provenance and vendor.was_run
    }
    runs_of_reported = sum(version in reported_versions for version in versions_by_run.values())
    return History(
        other_plans=len(plans - {reported_plan}),
        other_vendor_versions=len(set(versions_by_run.values()) - reported_versions),
        other_runs=runs_of_reported - len(reported_versions),
    )
