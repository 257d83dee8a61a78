"""`audit verify` and `audit export`: check the audit log's chain, or write it as a table."""

from collections.abc import Iterator
from pathlib import Path

from wardproof.catalog import output_files
from wardproof.catalog.session import Session
from wardproof.files.tables.writing import OutputTable
from wardproof.reports import signing
from wardproof.schemas.checks import CheckResult
from wardproof.schemas.errors import InputError
from wardproof.schemas.evidence import AuditEntry
from wardproof.store.audit import first_broken_entry


def verify_log(session: Session, report: Path | None) -> Iterator[CheckResult]:
    """Check that the log forms one chain, and that it holds the entry that `report` signed.

    A chain that was cut short or made anew is whole in itself. Only a report can show that.
    """
    entries = _entries(session)
    if broken := first_broken_entry(entries):
        yield CheckResult(False, f"Entry {broken} of the audit log was changed or removed.")
    else:
        head = f" Its head is {entries[-1].hash}." if entries else ""
        yield CheckResult(True, f"The audit log's {len(entries):,} entries form one chain.{head}")
    if report:
        yield _check_signed_entry(entries, report)


def export_log(session: Session, path: Path) -> int:
    """Write the log as a table. Return the number of entries, the last of which is this export."""
    output_files.check_table_paths(session, path)
    # The log only grows, so an earlier export is known by being how the log begins.
    output_files.check_replaceable(session, path, _log_table(session).as_csv().startswith)
    session.workspace.audit.append("audit.export")
    table = _log_table(session)
    output_files.write_files(session, {path: table.as_file(path)})
    return len(table.rows)


def _check_signed_entry(entries: list[AuditEntry], report: Path) -> CheckResult:
    verification = signing.verify(report)
    evidence = verification.evidence
    if not evidence:
        return CheckResult(False, verification.problems[0])
    signed_entry = (evidence.audit_entries, evidence.audit_head)
    is_in_log = any((entry.number, entry.hash) == signed_entry for entry in entries)
    verb = "holds" if is_in_log else "does not hold"
    return CheckResult(
        is_in_log, f"The log {verb} entry {evidence.audit_entries} as {report} signed it."
    )


def _log_table(session: Session) -> OutputTable:
    rows = [list(dict(entry).values()) for entry in _entries(session)]
    return OutputTable(list(AuditEntry.model_fields), rows)


def _entries(session: Session) -> list[AuditEntry]:
    if not session.root.is_dir():
        raise InputError(f"There is no workspace at {session.root}. Name it with --workspace.")
    return session.workspace.audit.entries()
