"""What has been tried on a cohort, as the audit log tells it."""

from wardproof.catalog.session import Session
from wardproof.schemas.base import digest
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.schemas.evidence import History
from wardproof.schemas.plan import AnyPlan

RUN_START = "run.start"
_PLAN_FIX = "plan.fix"


def fix_plan(session: Session, cases_hash: str, labels_hash: str, plan: AnyPlan) -> None:
    """Log the plan before any figure is seen, so that shopping for a kinder one shows."""
    content = plan.model_dump(mode="json")
    session.workspace.audit.append(
        _PLAN_FIX, stays=cases_hash, labels=labels_hash, hash=digest(plan), plan=content
    )


def look_back(session: Session, cases_hash: str, evaluation: AnyEvaluation) -> History:
    """Stays are known by content, so a new name or new subgroups for a cohort hide nothing."""

    def logged(action: str) -> list[dict[str, str]]:
        details = (entry.content for entry in session.workspace.audit.entries(action))
        return [x for x in details if x["stays"] == cases_hash]

    plans = {(x["hash"], x["labels"]) for x in logged(_PLAN_FIX)}
    runs = {x["run"]: (x["vendor"], x["version"]) for x in logged(RUN_START)}
    shown = {
        (name, x.provenance.version)
        for name, x in evaluation.vendors.items()
        if x.provenance and x.was_run
    }
    return History(
        other_plans=len(plans - {(digest(evaluation.plan), evaluation.labels.hash)}),
        other_vendor_versions=len(set(runs.values()) - shown),
        other_runs=sum(version in shown for version in runs.values()) - len(shown),
    )
