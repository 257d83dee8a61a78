"""Tables as an Excel workbook, with numbers as numbers and text as text."""

import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import xlsxwriter
from pydantic import BaseModel

from wardproof.reports.missing_intervals import workbook_notes
from wardproof.schemas.metrics import estimate_at, metric_names

Row = Mapping[str, Any]


def workbook(tables: Iterable[tuple[str, Iterable[Row]]]) -> bytes:
    """Return an Excel file with a sheet for each titled table that has any rows."""
    buffer = io.BytesIO()
    as_text = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with xlsxwriter.Workbook(buffer, as_text) as book:
        bold = book.add_format({"bold": True})
        for title, table in tables:
            rows = list(table)
            if not rows:
                continue
            sheet = book.add_worksheet(title)
            header = list(dict.fromkeys(name for row in rows for name in row))
            sheet.write_row(0, 0, header, bold)
            for number, row in enumerate(rows, 1):
                for column, value in enumerate(map(row.get, header)):
                    write = sheet.write_string if isinstance(value, str) else sheet.write
                    write(number, column, value)
            sheet.freeze_panes(1, 0)
            sheet.autofit()
    return buffer.getvalue()


def note_rows(evaluation: BaseModel, *lines: str) -> Iterator[Row]:
    """Return the rows of a sheet of notes: these lines, then those that every workbook has."""
    texts = (*lines, "An empty cell is undefined or withheld.", *workbook_notes(evaluation))
    return ({"note": text} for text in texts)


def estimate_rows(first_columns: Row, source: BaseModel, *kinds: type[BaseModel]) -> Iterator[Row]:
    """Yield a row for each estimate that these kinds of model declare and `source` has."""
    for metric in (name for kind in kinds for name in metric_names(kind)):
        if estimate := estimate_at(source, metric):
            yield {**first_columns, "metric": metric, **estimate.model_dump()}


def as_flat_row(model: BaseModel) -> dict[str, Any]:
    """Return a model as one row. An estimate's `value` goes under its field's name."""
    row: dict[str, Any] = {}
    for name, value in model.model_dump(exclude={"cell_patients"}).items():
        if isinstance(value, dict):
            row |= {name if key == "value" else key: item for key, item in value.items()}
        else:
            row[name] = value
    return row
