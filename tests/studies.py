"""Tables of invented radiology reports, written without wardproof."""

import csv

from wardproof.catalog import radiology_reports


def write_rows(path, rows, header=("accession", "text", "patient_id"), **dialect):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def import_rows(session, folder, rows, name="chest", **options):
    return radiology_reports.import_reports(
        session, write_rows(folder / "r.csv", rows, **options), name
    )[0]
