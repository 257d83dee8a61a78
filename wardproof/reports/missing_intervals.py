"""Say why metrics have no interval: once beneath each table, and once in a terminal or workbook."""

from collections.abc import Iterable, Iterator, Mapping
from string import ascii_lowercase

from pydantic import BaseModel

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.schemas.evaluation import AnyEvaluation, AnyModelEvaluation
from wardproof.schemas.metrics import Estimate, estimate_at


def with_notes(blocks: Iterable[Block]) -> list[Block]:
    """Put a note beneath each table that has an estimate with no interval."""
    noted = []
    for block in blocks:
        if block["kind"] == "together":
            noted.append(block | {"blocks": with_notes(block["blocks"])})
        elif block["kind"] == "table":
            noted += _with_note(block)
        else:
            noted.append(block)
    return noted


def explain_reasons(estimates: Iterable[Estimate | None]) -> list[str]:
    """Return one sentence with every reason among these estimates, or nothing."""
    reasons = _reasons(estimates)
    if not reasons:
        return []
    return [f"Where a figure has no interval, that is because {', or because '.join(reasons)}."]


def reason_rows(estimates: Iterable[Estimate | None]) -> list[tuple[str, str]]:
    """Return each reason once, for the end of a list of metrics."""
    return [("Why no interval", reason) for reason in _reasons(estimates)]


def terminal_notes(evaluation: AnyEvaluation) -> Iterator[str]:
    """Yield why the terminal's metrics lack intervals, and which criteria that leaves open."""
    models: Mapping[str, AnyModelEvaluation] = formatting.models_with_metrics(evaluation)
    paths = evaluation.terminal_metrics
    yield from explain_reasons(
        estimate_at(model, path) for model in models.values() for path in paths
    )
    unjudged: dict[str, dict[str, None]] = {}  # by reason, its metrics in order and once each
    for model in models.values():
        if not model.acceptance:
            continue
        for judgement in model.acceptance.criteria:
            if reason := judgement.estimate.no_interval:
                unjudged.setdefault(reason, {})[judgement.criterion.metric] = None
    for reason, metrics in unjudged.items():
        yield (
            f"A criterion on {formatting.join_with_and(metrics)} is inconclusive: its figure has "
            f"no interval, because {reason}."
        )


def workbook_notes(evaluation: BaseModel) -> Iterator[str]:
    """Yield a note on why any estimate in the evaluation has no interval."""
    for sentence in explain_reasons(_estimates(evaluation)):
        yield f"{sentence} A criterion with no interval is inconclusive."


def _reasons(estimates: Iterable[Estimate | None]) -> list[str]:
    """Return each reason for a missing interval once, in the order met."""
    reasons = [estimate.no_interval for estimate in estimates if estimate and estimate.no_interval]
    return list(dict.fromkeys(reasons))


def _estimates(item: object) -> Iterator[Estimate]:
    """Yield every estimate inside an item, at any depth."""
    if isinstance(item, Estimate):
        yield item
    elif isinstance(item, BaseModel):
        yield from _estimates(vars(item))
    elif isinstance(item, dict | list):
        for inner in item.values() if isinstance(item, dict) else item:
            yield from _estimates(inner)


def _with_note(table: Block) -> list[Block]:
    """Return a table, and a note if any of its cells has no interval.

    If there are several reasons, a letter in each cell says which is its own.
    """
    cells = [
        cell
        for row in table["rows"]
        for cell in row
        if isinstance(cell, dict) and "no_interval" in cell
    ]
    reasons = list(dict.fromkeys(cell["no_interval"] for cell in cells))
    if not reasons:
        return [table]
    if len(reasons) == 1:
        sentences = [f"Where a figure has no interval, that is because {reasons[0]}."]
    else:
        letters = dict(zip(reasons, ascii_lowercase, strict=False))
        sentences = [f"No interval ({letter}): {reason}." for reason, letter in letters.items()]
        rows = [[_lettered(cell, letters) for cell in row] for row in table["rows"]]
        table = table | {"rows": rows}
    consequences = dict.fromkeys(cell["consequence"] for cell in cells if cell["consequence"])
    return [table, b.note(" ".join([*sentences, *consequences]))]


def _lettered(cell: Cell, letters: Mapping[str, str]) -> Cell:
    """Add its reason's letter to a cell that says "no interval"."""
    if isinstance(cell, str) or cell.get("no_interval") not in letters:
        return cell
    marked = f"{formatting.NO_INTERVAL} ({letters[cell['no_interval']]})"
    lines = (cell["text"], *cell.get("beneath", ()))
    text, *beneath = (line.replace(formatting.NO_INTERVAL, marked) for line in lines)
    return cell | {"text": text, "beneath": beneath}
