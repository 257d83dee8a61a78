"""`verify`: check a report's folder, offline and with no workspace."""

from collections.abc import Iterator
from pathlib import Path

from wardproof.reports import signing
from wardproof.schemas.checks import CheckResult


def verify_report(folder: Path, key: str | None) -> Iterator[CheckResult]:
    """Check a folder's signature and its files. `key` names the signer to insist on."""
    signer = None if key is None else signing.wanted_fingerprint(key)
    verification = signing.verify(folder, signer)
    if evidence := verification.evidence:
        signed_by = signing.fingerprint(evidence.public_key)
        yield CheckResult(True, f"Signed at {evidence.issued} by {signed_by}")
        if not verification.problems:
            yield CheckResult(True, f"All {len(evidence.files)} files are as they were signed.")
    for problem in verification.problems:
        yield CheckResult(False, problem)
