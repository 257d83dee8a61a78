"""Tell a raw export's format from the names of its files."""

from pathlib import Path

from wardproof.cohort.ehr.readers.table_names import copy_holding
from wardproof.files.sources import files_under
from wardproof.schemas.ehr.import_summary import ExportFormat

NDJSON = (".ndjson", ".ndjson.gz", ".jsonl", ".jsonl.gz")


def format_of(source: Path) -> ExportFormat | None:
    """Return the format that the files' names point to, or None if they are no raw export."""
    paths = files_under(source) if source.exists() else []
    names = {x.name.lower() for x in paths}

    def holds(*tables: str) -> bool:
        return all(any(copy_holding(x, source, table) for x in paths) for table in tables)

    if any(x.endswith(".psv") for x in names):
        return None
    if holds("icustays", "chartevents"):
        return "mimic4"
    if holds("person", "visit_occurrence") or (source / "visit_occurrence").is_dir():
        return "omop"
    if any(x.endswith(NDJSON) for x in names if x.partition(".")[0] != "log"):
        return "fhir"
    # An ETL leaves a MEDS dataset in a folder beside its own working files.
    roots = (source, *(x.parent for x in source.glob("*/data")))
    if any((x / "data").is_dir() and (x / "metadata").is_dir() for x in roots):
        return "meds"
    if any(x.endswith((".zip", ".tar", ".tgz")) or ".tar." in x for x in names):
        return None
    tabular = (".csv", ".csv.gz", ".tsv", ".xlsx", ".xls", ".parquet")
    return "tables" if any(x.endswith(tabular) for x in names) else None
