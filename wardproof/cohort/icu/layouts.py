"""Tell a raw export's format from the names of its files."""

import os
from pathlib import Path

from wardproof.schemas.intake import ExportFormat

NDJSON = (".ndjson", ".ndjson.gz", ".jsonl", ".jsonl.gz")


def files_under(source: Path) -> list[Path]:
    """Return the files in order of name. Hidden ones, and Excel's locks, are passed over."""
    if not source.is_dir():
        return [source]

    def refuse(error: OSError) -> None:
        raise error

    found = []
    for folder, inner, names in os.walk(source, onerror=refuse):
        inner[:] = (x for x in inner if not x.startswith((".", "__MACOSX")))
        found += [Path(folder, x) for x in names if not x.startswith((".", "~$"))]
    return sorted(found)


def format_of(source: Path) -> ExportFormat | None:
    """Return the format that the files' names point to, or None if they are no raw export."""
    names = {x.name.lower() for x in files_under(source)} if source.exists() else set()
    stems = {x.partition(".")[0] for x in names}
    if any(x.endswith(".psv") for x in names):
        return None
    if {"icustays", "chartevents"} <= stems:
        return "mimic4"
    if {"person", "visit_occurrence"} <= stems or (source / "visit_occurrence").is_dir():
        return "omop"
    if any(x.endswith(NDJSON) for x in names):
        return "fhir"
    if (source / "data").is_dir() and (source / "metadata").is_dir():
        return "meds"
    if any(x.endswith((".zip", ".tar", ".tgz")) or ".tar." in x for x in names):
        return None
    tabular = (".csv", ".csv.gz", ".tsv", ".xlsx", ".xls", ".parquet")
    return "tables" if any(x.endswith(tabular) for x in names) else None
