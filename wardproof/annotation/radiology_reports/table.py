"""Radiology reports from a table. An error never quotes a cell."""

import re
import unicodedata
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

from wardproof.files.tables.delimited import MISSING, parse_number, unescape_formula
from wardproof.files.tables.sheets import read_table
from wardproof.schemas.ct.selection import LONGEST_REPORT, MOST_REPORTS, RadiologyReport
from wardproof.schemas.errors import InputError

_HEADINGS = {
    "accession": ("accession number", "accession no", "accession num", "accession #", "acc num"),
    "text": ("report", "report text", "narrative", "note text", "findings"),
    "patient_id": ("mrn", "medical record number", "pat id"),
    "study_uid": ("study instance uid",),
    "line": ("line number", "line no", "line num"),
    "impression": ("impression text", "conclusion"),
    "addendum": ("addendum text",),
}
_TITLES = {"text": "", "impression": "\nIMPRESSION: ", "addendum": "\nADDENDUM: "}
_ABSENT = set(MISSING)
_ACCESSION = re.compile(r"(?=.*\d)[\w./#:^-]{1,64}")
_ROUNDED = re.compile(r"\d([.,]\d+)?e\+\d+", re.IGNORECASE)
_UID = re.compile(r"(?=.{1,64}$)\d+(\.\d+){2,}")


@dataclass
class _Study:
    """The rows of one accession number."""

    accession: str
    patient: str = ""
    uids: set[str] = field(default_factory=set)
    rows: list[tuple[float, dict[str, str]]] = field(default_factory=list)
    length: int = 0

    def add(self, row: dict[str, str]) -> None:
        """Add a row. Raise ValueError if it is faulty, or names another patient."""
        patient = _identifier(row, "patient_id")
        uid = _identifier(row, "study_uid")
        if patient and self.patient not in ("", patient):
            raise ValueError(
                "column patient_id: an earlier row gives this accession number to another "
                "patient. Correct one, or import each site's reports apart"
            )
        if uid and not _UID.fullmatch(uid):
            raise ValueError("column study_uid: not a DICOM UID. Correct it, or leave it empty")
        self.length += sum(len(row.get(column, "")) for column in _TITLES)
        if self.length > LONGEST_REPORT:
            raise ValueError(
                f"column text: this report has over {LONGEST_REPORT:,} characters. Shorten it"
            )
        self.patient = self.patient or patient
        if uid:
            self.uids.add(uid)
        self.rows.append((_line_number(row.get("line", "0")), row))

    def report(self) -> RadiologyReport:
        """Join the rows into one report. A text that every row repeats is given once."""
        rows = [row for _, row in sorted(self.rows, key=itemgetter(0))]
        sections = []
        for column, title in _TITLES.items():
            cells = [row[column] for row in rows if row.get(column)]
            if set(cells) <= _ABSENT:
                continue
            if len(set(cells)) == 1:
                cells = cells[:1]
            sections.append(title + "\n".join(cells))
        lines = "\n".join(sections).strip().splitlines()
        text = unicodedata.normalize("NFC", "\n".join(lines))
        return RadiologyReport(self.accession, text, self.patient, tuple(sorted(self.uids)))


def read_reports(path: Path) -> tuple[list[RadiologyReport], int]:
    """Return a report for each accession number that has text, and how many had none.

    Rows of one accession number are joined, in the order of the column line or else of the file.
    """
    aliases = {alias: name for name, others in _HEADINGS.items() for alias in others}
    required = ["accession", "text"]
    optional = [name for name in _HEADINGS if name not in required]
    sheet = read_table(path, required, optional, aliases=aliases, prose=True)
    studies: dict[str, _Study] = {}
    for line, *cells in zip(sheet.lines, *sheet.columns.values(), strict=True):
        row = dict(zip(sheet.columns, cells, strict=True))
        try:
            accession = _accession(row)
            studies.setdefault(accession.upper(), _Study(accession)).add(row)
        except ValueError as error:
            raise InputError(f"{path}, line {line}, {error}. Nothing was stored.") from None
        if len(studies) > MOST_REPORTS:
            raise InputError(f"{path} has over {MOST_REPORTS:,} reports. Export a shorter period.")
    reports = [report for report in map(_Study.report, studies.values()) if report.text]
    if not reports:
        raise InputError(f"{path} has no report. Give each one's words in the column text.")
    return reports, len(studies) - len(reports)


def _identifier(row: dict[str, str], column: str) -> str:
    """Return the id in a column, or "". Refuse one that a spreadsheet has rounded."""
    cell = unescape_formula(unicodedata.normalize("NFKC", row.get(column, "")))
    if _ROUNDED.fullmatch(cell):
        raise ValueError(
            f"column {column}: a spreadsheet has rounded this number. Export the column as text"
        )
    return "" if cell in _ABSENT else re.sub(r"^(\d+)[.,]0$", r"\1", cell)


def _accession(row: dict[str, str]) -> str:
    accession = _identifier(row, "accession")
    if not _ACCESSION.fullmatch(accession):
        raise ValueError(
            "column accession: give one accession number, with a digit and no space. If a report "
            "runs on in this row, repeat its number here, or put its whole text in quotes"
        )
    return accession


def _line_number(cell: str) -> float:
    try:
        return int(parse_number(cell))
    except (ValueError, OverflowError):
        raise ValueError("column line: give the row's place in its report, as a number") from None
