"""Draw studies from a set of reports, keep the draw, and hand it to the PACS."""

from dataclasses import dataclass, replace
from pathlib import Path

from wardproof.annotation.radiology_reports.sampling import draw_studies
from wardproof.catalog.cohorts import check_name
from wardproof.catalog.output_files import check_private_file
from wardproof.catalog.radiology_reports import LabelledReports, report_sets
from wardproof.catalog.session import Session
from wardproof.files.atomic import create_private
from wardproof.files.tables.writing import OutputTable
from wardproof.schemas.base import digest
from wardproof.schemas.ct.selection import Criteria, RadiologyReport, Selection
from wardproof.schemas.errors import InputError
from wardproof.store.workspace import NameTaken, Record


@dataclass(frozen=True)
class StudySample:
    """The studies drawn for a selection, without their reports' text.

    `hash` binds the studies and the counts, and reveals neither.
    """

    selection: Selection
    studies: list[RadiologyReport]
    hash: str


def propose(labelled: LabelledReports, name: str, criteria: Criteria) -> StudySample:
    """Check the criteria and draw the studies that they ask for. Nothing is stored."""
    check_name(name, "selection")
    report_set = labelled.stored
    reports = labelled.corpus.reports
    chosen_labels = criteria.include + criteria.exclude
    if len(set(chosen_labels)) < len(chosen_labels):
        raise InputError("A label cannot both include and exclude. Choose each once.")
    if not set(chosen_labels) <= set(labelled.labels):
        raise InputError("One of these labels no longer exists. Choose again.")
    indices, flow = draw_studies(reports, labelled.labels, criteria)
    selection = Selection(
        name=name,
        reports=report_set.name,
        synthetic=report_set.synthetic,
        criteria=criteria,
        flow=flow,
    )
    studies = [replace(reports[index], text="") for index in indices]
    studies.sort(key=lambda study: study.accession)
    fingerprint = report_set.fingerprint("\n".join(study.accession for study in studies))
    return StudySample(selection, studies, digest(selection, fingerprint))


def store_selection(labelled: LabelledReports, name: str, criteria: Criteria) -> Selection:
    """Draw studies, and store them for good as the selection `name`."""
    sample = propose(labelled, name, criteria)
    report_set = labelled.stored
    if not sample.studies:
        raise InputError("No report meets these criteria, so there is nothing to draw.")
    details = {"selection": sample.selection.model_dump(mode="json"), "token": report_set.token}
    report_set.put(sample.studies, sample.hash)
    try:
        report_set.workspace.add(
            Record(kind="selection", name=name, hash=sample.hash, details=details)
        )
    except NameTaken:
        raise InputError(
            f"A selection named {name} exists, and selections never change. Choose another name."
        ) from None
    return sample.selection


def list_selections(session: Session, token: str | None = None) -> list[Selection]:
    """Return all selections, or those from the set of reports with this token, oldest first."""
    return [
        Selection.model_validate(record.details["selection"])
        for record in session.workspace.find("selection")
        if token is None or record.details["token"] == token
    ]


def load_study_sample(session: Session, name: str) -> StudySample:
    """Return a stored selection with its studies, unless their reports have been deleted."""
    records = {record.name: record for record in session.workspace.find("selection")}
    record = records.get(name)
    if not record:
        raise InputError(
            f"No selection has that name. There are: {', '.join(records) or 'none'}. Draw one on "
            "the viewer's page Studies."
        )
    for report_set in report_sets(session):
        if report_set.token == record.details["token"]:
            selection = Selection.model_validate(record.details["selection"])
            return StudySample(selection, report_set.reports(record.hash), record.hash)
    raise InputError(
        f"The reports that {name} was drawn from have been deleted, and with them its accession "
        "numbers. Import the reports and draw again."
    )


def export_selection(session: Session, name: str, out: Path) -> int:
    """Write the drawn studies, and return how many they are. It is logged before it is done."""
    sample = load_study_sample(session, name)
    check_private_file(session, out)
    rows = [
        (study.accession, study.patient, " ".join(study.study_uids)) for study in sample.studies
    ]
    data = OutputTable(["accession", "patient_id", "study_uid"], rows).as_file(out)
    session.workspace.audit.append("studies.export", name=name, hash=sample.hash)
    create_private(out, data)
    return len(sample.studies)
