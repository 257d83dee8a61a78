"""Table rows that have a model in their first cell."""

from collections.abc import Callable, Sequence

from wardproof.reports import blocks, wording
from wardproof.reports.blocks import Block, Cell
from wardproof.schemas.evaluation import Evaluation, ModelEvaluation


def name_cell(key: str, model: ModelEvaluation) -> Cell:
    """The short name stands beneath, since display names need not differ."""
    beneath = key if model.provenance else "baseline"
    return blocks.two_lines(model.display_name, "" if beneath == model.display_name else beneath)


def model_table(
    evaluation: Evaluation,
    header: Sequence[str],
    cells: Callable[[ModelEvaluation], Sequence[Cell]],
) -> Block:
    """A row for every model. One that is invalid or failed gets the reason, not figures."""
    rows = []
    for key, model in wording.models(evaluation).items():
        reason = wording.withheld(model)
        own = [blocks.alarm(reason, span=len(header))] if reason else cells(model)
        rows.append([name_cell(key, model), *own])
    return blocks.table(["Model", *header], rows)
