"""Open an export with the reader for its format."""

from collections.abc import Callable
from pathlib import Path

from wardproof.cohort.icu.readers import fhir, meds, mimic4, omop, tables
from wardproof.cohort.icu.readers.base import Export
from wardproof.schemas.errors import InputError
from wardproof.schemas.intake import ExportFormat
from wardproof.schemas.mapping import ExportMapping
from wardproof.tables.cells import define_macros
from wardproof.tables.database import Database

_READERS: dict[ExportFormat, Callable[[Database, Path, ExportMapping], Export]] = {
    "tables": tables.read,
    "mimic4": mimic4.read,
    "meds": meds.read,
    "omop": omop.read,
    "fhir": fhir.read,
}


def open_export(db: Database, source: Path, format: ExportFormat, mapping: ExportMapping) -> Export:
    if mapping.stays and format != "tables":
        raise InputError(f"A {format} export has its own stays. Remove `stays` from the mapping.")
    define_macros(db)
    return tables.additions(db, source, mapping, _READERS[format](db, source, mapping))
