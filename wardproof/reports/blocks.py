"""The parts that a report is made of. `report.typ` lays them out, and sets all text as text."""

from collections.abc import Iterable, Sequence
from typing import Any

from wardproof.reports import wording
from wardproof.schemas.evaluation import Estimate

Block = dict[str, Any]
Cell = str | dict[str, Any]


def section(title: str, *, new_page: bool = True) -> Block:
    return {"kind": "section", "text": title, "new_page": new_page}


def heading(title: str) -> Block:
    return {"kind": "heading", "text": title}


def paragraph(text: str, *, lead: str = "") -> Block:
    return {"kind": "paragraph", "text": text, "lead": lead}


def note(text: str) -> Block:
    return {"kind": "note", "text": text}


def notice(lines: Sequence[str]) -> Block:
    return {"kind": "notice", "lines": lines}


def terms(pairs: Iterable[tuple[str, Cell]]) -> Block:
    """A list of names and what each stands for."""
    return {"kind": "terms", "rows": list(pairs)}


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]], *, text_columns: int = 1) -> Block:
    """The first `text_columns` are set left, and the figures after them right."""
    return {"kind": "table", "header": header, "rows": list(rows), "text_columns": text_columns}


def side_by_side(blocks: Sequence[Block], columns: int) -> Block:
    return {"kind": "grid", "blocks": blocks, "columns": columns}


def together(*blocks: Block) -> Block:
    """Keep these on one page."""
    return {"kind": "together", "blocks": blocks}


def picture(svg: str, description: str) -> Block:
    return {"kind": "picture", "svg": svg, "text": description}


def two_lines(text: str, beneath: str, *, strong: bool = False) -> Cell:
    return {"text": text, "beneath": beneath, "strong": strong}


def figure(estimate: Estimate, style: wording.Style = wording.decimal) -> Cell:
    return two_lines(style(estimate.value), wording.interval(estimate, style))


def alarm(text: str, *, span: int = 1) -> Cell:
    return {"text": text, "alarm": True, "span": span}


def code(text: str) -> Cell:
    return {"text": text, "code": True}
