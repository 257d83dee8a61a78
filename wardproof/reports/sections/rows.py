"""Table rows and cells that several sections share."""

from collections.abc import Callable, Sequence

from pydantic import BaseModel

from wardproof.reports import blocks, formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.schemas.evaluation import AnyModelEvaluation, HasModels
from wardproof.schemas.metrics import estimate_at


def name_cell(key: str, model: AnyModelEvaluation) -> Cell:
    """The short name stands beneath, since display names need not differ."""
    name, beneath = formatting.short_name(key, model), key if model.provenance else "baseline"
    if model.provenance and not model.was_run:
        beneath = "incumbent" if name == key else f"{key}, incumbent"
    return blocks.two_lines(name, "" if beneath == name else beneath)


def verdict_cell(model: AnyModelEvaluation) -> Cell:
    if not model.acceptance:
        return ""
    marks: dict[str, Callable[[str], Cell]] = {"pass": blocks.good, "fail": blocks.alarm}
    verdict = model.acceptance.verdict
    return marks.get(verdict, str)(formatting.VERDICTS[verdict])


def labels(metrics: Sequence[str]) -> list[str]:
    return [formatting.metric(path)[0] for path in metrics]


def figures(source: BaseModel, metrics: Sequence[str]) -> list[Cell]:
    found = ((estimate_at(source, path), formatting.metric(path)[1]) for path in metrics)
    return [blocks.figure(x, style) if x else "not applicable" for x, style in found]


def model_table(
    evaluation: HasModels[AnyModelEvaluation],
    metrics: Sequence[str],
    header: Sequence[str] = (),
    *,
    of: str = "Model",
) -> Block:
    """A row for every model. One that is invalid or failed gets the reason, not figures."""
    rows = []
    for key, model in formatting.models(evaluation).items():
        reason = formatting.withheld(model)
        own = [blocks.alarm(reason, span=len(metrics))] if reason else figures(model, metrics)
        rows.append([name_cell(key, model), *own])
    return blocks.table([of, *(header or labels(metrics))], rows)
