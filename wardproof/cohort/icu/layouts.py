"""Tell a raw export's format from the names of its files."""

from pathlib import Path

from wardproof.schemas.intake import ExportFormat
from wardproof.tables.sources import files_under

NDJSON = (".ndjson", ".ndjson.gz", ".jsonl", ".jsonl.gz")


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
    if any(x.endswith(NDJSON) for x in names if x.partition(".")[0] != "log"):
        return "fhir"
    if (source / "data").is_dir() and (source / "metadata").is_dir():
        return "meds"
    if any(x.endswith((".zip", ".tar", ".tgz")) or ".tar." in x for x in names):
        return None
    tabular = (".csv", ".csv.gz", ".tsv", ".xlsx", ".xls", ".parquet")
    return "tables" if any(x.endswith(tabular) for x in names) else None
