"""`report share`: write a signed copy of a report that may leave the hospital."""

import hashlib
from pathlib import Path

from wardproof.catalog.report_folders import check_for_copy, read_verified
from wardproof.catalog.session import Session
from wardproof.pipeline.publish import publish
from wardproof.reports import signing
from wardproof.schemas.errors import InputError
from wardproof.tasks.registry import read_evaluation, task_named


def share(session: Session, report: Path, out: Path, vendor: str | None) -> None:
    """Write to `out` a copy of a report for sharing, with anyone or with one `vendor`.

    Only a report that this hospital signed is copied, so that its key vouches for no other.
    """
    metrics, evidence = read_verified(report, signing.fingerprint(session.signer.public))
    evaluation = read_evaluation(metrics)
    if evaluation.audience != "hospital":
        raise InputError(f"{report} is a copy already. Share from the full report.")
    check_for_copy(session, out)
    manifest_hash = hashlib.sha256((report / signing.MANIFEST).read_bytes()).hexdigest()
    shared = task_named(evaluation.task).shared_copy(evaluation, vendor)
    publish(session, out, shared, evidence.history, copy_of=manifest_hash)
