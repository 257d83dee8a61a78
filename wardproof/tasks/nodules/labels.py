"""Load and export the label sets of a cohort of scans."""

from pathlib import Path

import numpy as np

from wardproof.catalog.ct_cohorts import ScanCohort
from wardproof.catalog.labels import find_labels, table_of
from wardproof.catalog.output_files import write_tables
from wardproof.catalog.session import Session
from wardproof.files.tables.luna16 import CENTRE, DIAMETER, PATIENT, SCAN
from wardproof.files.tables.writing import OutputTable
from wardproof.schemas.base import Bools
from wardproof.schemas.ct.labels import NODULE, ScanLabels, ScanLabelSummary


def load_scan_labels(
    session: Session, cohort: str, name: str | None
) -> tuple[ScanLabels, ScanLabelSummary]:
    record = find_labels(session, cohort, name)
    tables = {x: session.workspace.artefacts.get(y) for x, y in record.artefacts.items()}
    summary = ScanLabelSummary(name=record.name, hash=record.hash, **record.details)
    return ScanLabels.of(**tables), summary


def export_scan_labels(
    session: Session,
    cohort: ScanCohort,
    name: str,
    path: Path,
    scans: Path | None = None,
    excluded: Path | None = None,
) -> int:
    """Write the nodules, the scans that count and the calcified findings for `score-nodules`."""
    from wardproof.cohort.ct.writing import uid_of  # pydicom is slow to import

    labels, _ = load_scan_labels(session, cohort.name, name)
    cases, uids = cohort.case_ids, np.array([uid_of(x, "series") for x in cohort.case_ids])

    def findings(rows: Bools) -> OutputTable:
        own = labels.findings.take(rows)
        columns = {SCAN: uids[own.scans], **dict(zip(CENTRE, own.centres.T, strict=True))}
        columns |= {
            DIAMETER: own.diameters,
            "case_id": cases[own.scans],
            "votes": labels.votes[rows],
            "solid_part_mm": labels.solid_sizes[rows],
        }
        answers = {x: y[rows] for x, y in labels.attributes.items()}
        return table_of(
            columns | {f"form_{x}" if x in columns else x: y for x, y in answers.items()}
        )

    nodules = findings(labels.kinds == NODULE)
    tables = [(path, nodules)]
    if scans:
        kept = labels.excluded == ""
        listed = {SCAN: uids, PATIENT: cohort.scans.patient_ids, "case_id": cases}
        tables.append((scans, table_of({x: y[kept] for x, y in listed.items()})))
    if excluded:
        tables.append((excluded, findings(labels.kinds == "calcified")))
    write_tables(session, tables, "labels.export", scope=cohort.name, name=name)
    return len(nodules.rows)
