"""Every task's figures by dotted path, as their fields declare them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import get_args, get_origin

from pydantic import BaseModel

from wardproof.schemas.ct.findings import Performance
from wardproof.schemas.ct.labels import MarkAgreement
from wardproof.schemas.declarations import Metric, Part, declared
from wardproof.schemas.ehr.adjudication import Agreement
from wardproof.schemas.evaluation import EarlyFigures
from wardproof.tasks.agent.schemas.metrics import AgentFigures
from wardproof.tasks.agent.schemas.off_policy import OffPolicy
from wardproof.tasks.risk.schemas.metrics import Details

_ROOTS = (EarlyFigures, Details, Performance, AgentFigures, OffPolicy, Agreement, MarkAgreement)


def metric_at(path: str) -> Metric:
    """Return a figure's declaration. A place in a list, as in `froc.2.sensitivity`, is ignored."""
    return _catalogue()[".".join(x for x in path.split(".") if not x.isdigit())]


@cache
def _catalogue() -> dict[str, Metric]:
    return {path: metric for root in _ROOTS for path, metric in _metrics_of(root)}


def _metrics_of(model: type[BaseModel]) -> Iterator[tuple[str, Metric]]:
    for name, field in model.model_fields.items():
        if metric := declared(field, Metric):
            yield name, metric
            continue
        if get_origin(field.annotation) is dict:  # groups repeat the figures of the whole
            continue
        kind = (get_args(field.annotation) or (field.annotation,))[0]  # of a list, or an option
        if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
            continue
        part = declared(field, Part) or Part("")
        for path, inner in _metrics_of(kind):
            qualifier = f"{inner.qualifier} {part.qualifier}".strip()
            whole = replace(inner, qualifier=qualifier, range=part.range or inner.range)
            yield f"{name}.{path}", whole
