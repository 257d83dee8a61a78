"""Draw studies from a set of reports, keep the draw, and hand it to the PACS."""

from dataclasses import dataclass, replace
from pathlib import Path

from wardproof.annotation.radiology_reports.sampling import draw
from wardproof.catalog.cohorts import check_name
from wardproof.catalog.output_files import check_private_file
from wardproof.catalog.radiology_reports import Labelled, report_sets
from wardproof.catalog.session import Session
from wardproof.files.atomic import create_private
from wardproof.files.tables.writing import OutputTable
from wardproof.schemas.base import digest
from wardproof.schemas.ct.selection import Criteria, RadiologyReport, Selection
from wardproof.schemas.errors import InputError
from wardproof.store.workspace import NameTaken, Record


@dataclass(frozen=True)
class StudySample:
    """`studies` have no text. `hash` binds them and the counts, and reveals neither."""

    selection: Selection
    studies: list[RadiologyReport]
    hash: str


def propose(labelled: Labelled, name: str, criteria: Criteria) -> StudySample:
    check_name(name, "selection")
    named, stored, reports = (
        criteria.include + criteria.exclude,
        labelled.stored,
        labelled.corpus.reports,
    )
    if len(set(named)) < len(named):
        raise InputError("A label cannot both include and exclude. Choose each once.")
    if not set(named) <= set(labelled.labels):
        raise InputError("One of these labels no longer exists. Choose again.")
    places, flow = draw(reports, labelled.labels, criteria)
    selection = Selection(
        name=name, reports=stored.name, synthetic=stored.synthetic, criteria=criteria, flow=flow
    )
    studies = sorted((replace(reports[n], text="") for n in places), key=lambda x: x.accession)
    which = stored.fingerprint("\n".join(x.accession for x in studies))
    return StudySample(selection, studies, digest(selection, which))


def store_selection(labelled: Labelled, name: str, criteria: Criteria) -> Selection:
    drawn, stored = propose(labelled, name, criteria), labelled.stored
    if not drawn.studies:
        raise InputError("No report meets these criteria, so there is nothing to draw.")
    details = {"selection": drawn.selection.model_dump(mode="json"), "token": stored.token}
    stored.put(drawn.studies, drawn.hash)
    try:
        stored.workspace.add(Record(kind="selection", name=name, hash=drawn.hash, details=details))
    except NameTaken:
        raise InputError(
            f"A selection named {name} exists, and selections never change. Choose another name."
        ) from None
    return drawn.selection


def selections(session: Session, token: str | None = None) -> list[Selection]:
    """Return all, or those of one set of reports, oldest first."""
    records = (x.details for x in session.workspace.find("selection"))
    return [
        Selection.model_validate(x["selection"]) for x in records if token in (None, x["token"])
    ]


def load_drawn(session: Session, name: str) -> StudySample:
    records = {x.name: x for x in session.workspace.find("selection")}
    if not (record := records.get(name)):
        raise InputError(
            f"No selection has that name. There are: {', '.join(records) or 'none'}. Draw one on "
            "the viewer's page Studies."
        )
    for stored in report_sets(session):
        if stored.token == record.details["token"]:
            selection = Selection.model_validate(record.details["selection"])
            return StudySample(selection, stored.reports(record.hash), record.hash)
    raise InputError(
        f"The reports that {name} was drawn from have been deleted, and with them its accession "
        "numbers. Import the reports and draw again."
    )


def export_selection(session: Session, name: str, out: Path) -> int:
    """Write the drawn studies, and return how many they are. It is logged before it is done."""
    drawn = load_drawn(session, name)
    check_private_file(session, out)
    rows = [(x.accession, x.patient, " ".join(x.study_uids)) for x in drawn.studies]
    data = OutputTable(["accession", "patient_id", "study_uid"], rows).as_file(out)
    session.workspace.audit.append("studies.export", name=name, hash=drawn.hash)
    create_private(out, data)
    return len(drawn.studies)
