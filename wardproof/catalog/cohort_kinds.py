"""The kinds of cohort, and how to load or export one of any kind."""

from pathlib import Path
from typing import Any

from wardproof.catalog.cohorts import AnyCohort, CohortKind
from wardproof.catalog.ct_cohorts import CT_SCANS
from wardproof.catalog.ehr_cohorts import ICU_STAYS, find_cohort
from wardproof.catalog.output_files import check_new_folder
from wardproof.catalog.session import Session
from wardproof.schemas.base import CASE_NOUNS
from wardproof.store.workspace import Record

_KINDS: tuple[CohortKind[Any], ...] = (ICU_STAYS, CT_SCANS)
DEFAULT_TASK = ICU_STAYS.cohort_class.default_task  # a path given as a cohort holds ICU stays


def kind_of(record: Record) -> CohortKind[AnyCohort]:
    """Return the kind of a stored cohort."""
    return next(kind for kind in _KINDS if kind.cohort_class.default_task == record.details["task"])


def load_any_cohort(session: Session, record: Record) -> AnyCohort:
    """Read a stored cohort of any kind."""
    return kind_of(record).load(session, record)


def named_cohort(session: Session, name_or_path: str) -> AnyCohort:
    """Return the cohort of this name, or import the files at this path."""
    return load_any_cohort(session, find_cohort(session, name_or_path))


def export_cohort(session: Session, name: str, folder: Path) -> tuple[int, str]:
    """Write what a vendor gets. Return the number of cases, and the noun for one of them."""
    record = find_cohort(session, name)
    check_new_folder(session, folder)
    session.workspace.audit.append("cohort.export", name=record.name, hash=record.hash)
    folder.mkdir(parents=True, exist_ok=True)
    kind_of(record).export(session, record, folder)
    return record.details["cases"], CASE_NOUNS[record.details["task"]]
