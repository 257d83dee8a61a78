"""`labels export`: write a label set as a table."""

from pathlib import Path

from wardproof.catalog import output_files
from wardproof.catalog.cohort_kinds import named_cohort
from wardproof.catalog.labels import find_labels, stay_label_summary
from wardproof.catalog.session import Session
from wardproof.schemas.base import CASE_NOUNS
from wardproof.schemas.errors import InputError
from wardproof.tasks.registry import review_for


def export_labels(
    session: Session, cohort_name: str, name: str, path: Path, **beside: Path | None
) -> tuple[int, int | None]:
    """Write a label set as a table, and the files `beside` it by option.

    Return the number of rows, and the version of the rules if a definition derived them.
    """
    asked = {option: file for option, file in beside.items() if file}
    output_files.check_table_paths(session, path, *asked.values())
    cohort = named_cohort(session, cohort_name)
    parts = review_for(cohort.default_task)
    for option in asked.keys() - parts.beside_labels:
        raise InputError(
            f"A cohort of {CASE_NOUNS[cohort.default_task]}s has no --{option}. Leave it out."
        )
    rows = parts.export_labels(session, cohort, name, path, asked)
    record = find_labels(session, cohort.name, name)
    return rows, stay_label_summary(
        record
    ).rules_version if "definition" in record.details else None
