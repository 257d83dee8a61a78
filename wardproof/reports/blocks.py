"""The parts that a report is made of. `report.typ` lays them out, and sets all text as text."""

from collections.abc import Iterable, Sequence
from typing import Any

from wardproof.reports import formatting
from wardproof.schemas.metrics import Estimate

Block = dict[str, Any]
Cell = str | dict[str, Any]
TextTable = tuple[list[str], list[list[str]]]  # a header and rows
FlowStep = tuple[list[str], list[str]]  # the lines in a box, and those of what then leaves
# What is said of a new label set: lines, a table of pairs of readers, and warnings.
ConsensusSummary = tuple[list[str], TextTable, list[str]]


def section(key: str, title: str, *, new_page: bool = True) -> Block:
    """Start a section. `key` is what `pages` refers to it by."""
    return {"kind": "section", "key": key, "text": title, "new_page": new_page}


def contents() -> Block:
    """Return the table of contents."""
    return {"kind": "contents"}


def heading(title: str) -> Block:
    """Return a heading within a section."""
    return {"kind": "heading", "text": title}


def paragraph(text: str, *, lead: str = "") -> Block:
    """Return a paragraph. `lead` is set in bold before the text."""
    return {"kind": "paragraph", "text": text, "lead": lead}


def note(text: str) -> Block:
    """Return a note in small print."""
    return {"kind": "note", "text": text}


def notice(lines: Sequence[str]) -> Block:
    """Return a box of warnings."""
    return {"kind": "notice", "lines": lines}


def terms(pairs: Iterable[tuple[str, Cell]]) -> Block:
    """Return a list of names and what each stands for."""
    return {"kind": "terms", "rows": list(pairs)}


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    *,
    text_columns: int = 1,
    widths: Sequence[float] = (1.7,),
) -> Block:
    """Return a table, with the first `text_columns` set left and the numbers after them right.

    `widths` are those of the first columns, where each of the others has 1.
    """
    shares = [widths[column] if column < len(widths) else 1 for column in range(len(header))]
    return {
        "kind": "table",
        "header": header,
        "rows": list(rows),
        "left": text_columns,
        "widths": shares,
    }


def together(*blocks: Block) -> Block:
    """Keep these blocks on one page."""
    return {"kind": "together", "blocks": blocks}


def flow(steps: Sequence[tuple[Sequence[str], Sequence[str]]]) -> Block:
    """Return a flow diagram.

    Each step is the lines in its box, and those of what leaves before the next.
    """
    return {"kind": "flow", "steps": steps}


def signatures(roles: Sequence[str]) -> Block:
    """Return a line to sign on for each role."""
    return {"kind": "signatures", "roles": roles}


def picture(svg: str, description: str) -> Block:
    """Return a chart, with the description that a screen reader gives for it."""
    return {"kind": "picture", "svg": svg, "text": description}


def two_lines(text: str, *beneath: str, strong: bool = False) -> Cell:
    """Return a cell with smaller lines beneath its text. Empty lines are left out."""
    return {"text": text, "beneath": [line for line in beneath if line], "strong": strong}


def estimate_cell(estimate: Estimate, style: formatting.Style = formatting.decimal) -> Cell:
    """Return a cell with an estimate's value, and its interval beneath."""
    cell = two_lines(formatting.value_of(estimate, style), formatting.interval(estimate, style))
    return with_reason(cell, estimate)


def with_reason(cell: Cell, estimate: Estimate, consequence: str = "") -> Cell:
    """Let a cell carry why its estimate has no interval, for the note beneath its table."""
    if not estimate.no_interval:
        return cell
    fields = {"text": cell} if isinstance(cell, str) else cell
    return fields | {"no_interval": estimate.no_interval, "consequence": consequence}


def alarm(text: str, *, span: int = 1) -> Cell:
    """Return a cell that stands out as bad news, across `span` columns."""
    return {"text": text, "alarm": True, "span": span}


def code(text: str) -> Cell:
    """Return a cell in the style for hashes and identifiers."""
    return {"text": text, "code": True}


def good(text: str) -> Cell:
    """Return a cell that stands out as good news."""
    return {"text": text, "good": True}


def pages(*keys: str) -> Cell:
    """Return a cell that gives the pages on which these sections start."""
    return {"sections": keys}
