"""Say why figures have no interval: once beneath each table, and once in a terminal or workbook."""

from collections.abc import Iterable, Iterator, Mapping
from string import ascii_lowercase

from pydantic import BaseModel

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.schemas.evaluation import AnyEvaluation, AnyModelEvaluation
from wardproof.schemas.metrics import Estimate, estimate_at

# Of any task, the figures whose intervals the terminal prints.


def with_notes(blocks: Iterable[Block]) -> list[Block]:
    """Put a note beneath each table that has a figure with no interval."""
    noted = []
    for block in blocks:
        if block["kind"] == "together":
            noted.append(block | {"blocks": with_notes(block["blocks"])})
        elif block["kind"] == "table":
            noted += _with_note(block)
        else:
            noted.append(block)
    return noted


def explained(estimates: Iterable[Estimate | None]) -> list[str]:
    """Return one sentence with every reason among these figures, or nothing."""
    if not (reasons := _reasons(estimates)):
        return []
    return [f"Where a figure has no interval, that is because {', or because '.join(reasons)}."]


def as_rows(estimates: Iterable[Estimate | None]) -> list[tuple[str, str]]:
    """Return each reason once, for the end of a list of figures."""
    return [("Why no interval", reason) for reason in _reasons(estimates)]


def in_terminal(evaluation: AnyEvaluation) -> Iterator[str]:
    models: Mapping[str, AnyModelEvaluation] = formatting.shown(evaluation)
    paths = evaluation.terminal_metrics
    yield from explained(estimate_at(model, path) for model in models.values() for path in paths)
    unjudged: dict[str, dict[str, None]] = {}
    for model in models.values():
        for judged in model.acceptance.criteria if model.acceptance else ():
            if reason := judged.estimate.no_interval:
                unjudged.setdefault(reason, {})[judged.criterion.metric] = None
    for reason, metrics in unjudged.items():
        yield (
            f"A criterion on {formatting.listed(metrics)} is inconclusive: its figure has no "
            f"interval, because {reason}."
        )


def in_workbook(evaluation: BaseModel) -> Iterator[str]:
    for sentence in explained(_estimates(evaluation)):
        yield f"{sentence} A criterion with no interval is inconclusive."


def _reasons(estimates: Iterable[Estimate | None]) -> list[str]:
    return list(dict.fromkeys(x.no_interval for x in estimates if x and x.no_interval))


def _estimates(item: object) -> Iterator[Estimate]:
    if isinstance(item, Estimate):
        yield item
    elif isinstance(item, BaseModel):
        yield from _estimates(vars(item))
    elif isinstance(item, dict | list):
        for inner in item.values() if isinstance(item, dict) else item:
            yield from _estimates(inner)


def _with_note(table: Block) -> list[Block]:
    """If there are several reasons, a letter in each cell says which is its own."""
    cells = [x for row in table["rows"] for x in row if isinstance(x, dict) and "no_interval" in x]
    letters = dict(
        zip(dict.fromkeys(x["no_interval"] for x in cells), ascii_lowercase, strict=False)
    )
    if not letters:
        return [table]
    said = [f"Where a figure has no interval, that is because {x}." for x in letters]
    if len(letters) > 1:
        said = [f"No interval ({letter}): {reason}." for reason, letter in letters.items()]
        table = table | {"rows": [[_lettered(x, letters) for x in row] for row in table["rows"]]}
    consequences = dict.fromkeys(x["consequence"] for x in cells if x["consequence"])
    return [table, b.note(" ".join([*said, *consequences]))]


def _lettered(cell: Cell, letters: Mapping[str, str]) -> Cell:
    if isinstance(cell, str) or cell.get("no_interval") not in letters:
        return cell
    marked = f"{formatting.NO_INTERVAL} ({letters[cell['no_interval']]})"
    lines = (cell["text"], *cell.get("beneath", ()))
    text, *beneath = (x.replace(formatting.NO_INTERVAL, marked) for x in lines)
    return cell | {"text": text, "beneath": beneath}
