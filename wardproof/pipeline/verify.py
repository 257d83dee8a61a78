"""`verify`: check a report's folder, offline and with no workspace."""

from collections.abc import Iterator
from pathlib import Path

from wardproof.reports import signing
from wardproof.schemas.checks import CheckResult


def verify_report(folder: Path, key: str | None) -> Iterator[CheckResult]:
    checked = signing.verify(folder, None if key is None else signing.wanted_fingerprint(key))
    if evidence := checked.evidence:
        yield CheckResult(
            True, f"Signed at {evidence.issued} by {signing.fingerprint(evidence.public_key)}"
        )
        if not checked.problems:
            yield CheckResult(True, f"All {len(evidence.files)} files are as they were signed.")
    yield from (CheckResult(False, problem) for problem in checked.problems)
