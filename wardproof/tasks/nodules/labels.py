"""Load and export the label sets of a cohort of scans."""

from pathlib import Path

import numpy as np

from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.catalog.labels import as_output_table, find_labels
from wardproof.catalog.output_files import write_tables
from wardproof.catalog.session import Session
from wardproof.files.tables.luna16 import CENTRE, DIAMETER, PATIENT, SCAN
from wardproof.files.tables.writing import OutputTable
from wardproof.schemas.base import Bools
from wardproof.schemas.ct.labels import NODULE, ScanLabels, ScanLabelSummary


def load_scan_labels(
    session: Session, cohort: str, name: str | None
) -> tuple[ScanLabels, ScanLabelSummary]:
    """Return the label set of this name, or the cohort's default one, with its summary."""
    record = find_labels(session, cohort, name)
    artefacts = session.workspace.artefacts
    tables = {table: artefacts.get(address) for table, address in record.artefacts.items()}
    summary = ScanLabelSummary(name=record.name, hash=record.hash, **record.details)
    return ScanLabels.of(**tables), summary


def export_scan_labels(
    session: Session,
    cohort: ScanCohort,
    name: str,
    path: Path,
    scans_path: Path | None = None,
    excluded_path: Path | None = None,
) -> int:
    """Write the nodules, the scans that count and the calcified findings for `score-nodules`.

    Return the number of nodules.
    """
    from wardproof.cohort.ct.writing import uid_of  # pydicom is slow to import

    labels, _ = load_scan_labels(session, cohort.name, name)
    case_ids = cohort.case_ids
    uids = np.array([uid_of(case, "series") for case in case_ids])

    def findings_table(rows: Bools) -> OutputTable:
        findings = labels.findings.take(rows)
        columns = {
            SCAN: uids[findings.scans],
            **dict(zip(CENTRE, findings.centres.T, strict=True)),
            DIAMETER: findings.diameters,
            "case_id": case_ids[findings.scans],
            "votes": labels.votes[rows],
            "solid_part_mm": labels.solid_sizes[rows],
        }
        answers = {}
        for question, values in labels.attributes.items():
            heading = f"form_{question}" if question in columns else question
            answers[heading] = values[rows]
        return as_output_table(columns | answers)

    nodules = findings_table(labels.kinds == NODULE)
    tables = [(path, nodules)]
    if scans_path:
        included = labels.excluded == ""
        scans = {
            SCAN: uids[included],
            PATIENT: cohort.scans.patient_ids[included],
            "case_id": case_ids[included],
        }
        tables.append((scans_path, as_output_table(scans)))
    if excluded_path:
        tables.append((excluded_path, findings_table(labels.kinds == "calcified")))
    write_tables(session, tables, "labels.export", scope=cohort.name, name=name)
    return len(nodules.rows)
