"""The parts that a report is made of. `report.typ` lays them out, and sets all text as text."""

from collections.abc import Iterable, Sequence
from typing import Any

from wardproof.reports import formatting
from wardproof.schemas.metrics import Estimate

Block = dict[str, Any]
Cell = str | dict[str, Any]
TextTable = tuple[list[str], list[list[str]]]


FlowStep = tuple[list[str], list[str]]


def section(key: str, title: str, *, new_page: bool = True) -> Block:
    """`key` is what `pages` refers to it by."""
    return {"kind": "section", "key": key, "text": title, "new_page": new_page}


def contents() -> Block:
    return {"kind": "contents"}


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


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    *,
    text_columns: int = 1,
    widths: Sequence[float] = (1.7,),
) -> Block:
    """The first `text_columns` are set left, and the figures after them right.

    `widths` are those of the first columns, where each of the others has 1.
    """
    shares = [*widths, *[1] * len(header)][: len(header)]
    return {
        "kind": "table",
        "header": header,
        "rows": list(rows),
        "left": text_columns,
        "widths": shares,
    }


def together(*blocks: Block) -> Block:
    """Keep these on one page."""
    return {"kind": "together", "blocks": blocks}


def flow(steps: Sequence[tuple[Sequence[str], Sequence[str]]]) -> Block:
    """Each step is the lines in its box, and those of what leaves before the next."""
    return {"kind": "flow", "steps": steps}


def signatures(roles: Sequence[str]) -> Block:
    return {"kind": "signatures", "roles": roles}


def picture(svg: str, description: str) -> Block:
    return {"kind": "picture", "svg": svg, "text": description}


def two_lines(text: str, *beneath: str, strong: bool = False) -> Cell:
    return {"text": text, "beneath": [line for line in beneath if line], "strong": strong}


def figure(estimate: Estimate, style: formatting.Style = formatting.decimal) -> Cell:
    cell = two_lines(formatting.value_of(estimate, style), formatting.interval(estimate, style))
    return with_reason(cell, estimate)


def with_reason(cell: Cell, estimate: Estimate, consequence: str = "") -> Cell:
    """Let a cell carry why its figure has no interval, for the note beneath its table."""
    if not estimate.no_interval:
        return cell
    own = {"text": cell} if isinstance(cell, str) else cell
    return own | {"no_interval": estimate.no_interval, "consequence": consequence}


def alarm(text: str, *, span: int = 1) -> Cell:
    return {"text": text, "alarm": True, "span": span}


def code(text: str) -> Cell:
    return {"text": text, "code": True}


def good(text: str) -> Cell:
    return {"text": text, "good": True}


def pages(*keys: str) -> Cell:
    """The pages on which these sections start."""
    return {"sections": keys}


ConsensusSummary = tuple[
    list[str], TextTable, list[str]
]  # of a new label set: lines, pairs of readers, warnings
