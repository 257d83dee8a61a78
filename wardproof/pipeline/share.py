"""`report share`: a signed copy of a report that may leave the hospital."""

import hashlib
from pathlib import Path

from wardproof.catalog.report_folders import METRICS, check_for_copy
from wardproof.catalog.session import Session
from wardproof.pipeline.publish import publish
from wardproof.reports import signing
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluations import AnyEvaluation
from wardproof.schemas.evidence import Evidence
from wardproof.tasks import registry


def read_report(folder: Path, signer: str | None = None) -> tuple[AnyEvaluation, Evidence]:
    """Return what a report folder holds, if it verifies."""
    checked = signing.verify(folder, signer)
    if checked.problems or not checked.evidence:
        raise InputError(
            f"{folder} does not verify: {checked.problems[0]} Repeat `wardproof validate` to write "
            "the report again."
        )
    return registry.read_evaluation((folder / METRICS).read_bytes()), checked.evidence


def share(session: Session, report: Path, out: Path, vendor: str | None) -> None:
    """Only a report that this hospital signed is copied, so that its key vouches for no other."""
    evaluation, evidence = read_report(report, signing.fingerprint(session.signer.public))
    if evaluation.audience != "hospital":
        raise InputError(f"{report} is a copy already. Share from the full report.")
    check_for_copy(session, out)
    source = hashlib.sha256((report / signing.MANIFEST).read_bytes()).hexdigest()
    publish(
        session,
        out,
        registry.reporting(evaluation.task).shared_copy(evaluation, vendor),
        evidence.history,
        copy_of=source,
    )
