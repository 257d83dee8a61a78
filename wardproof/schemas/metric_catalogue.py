"""Every declared metric, by its dotted path, such as `hourly.auroc`.

A task lists its metrics by putting `@declares_metrics` on the models that hold them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar, get_args, get_origin

from pydantic import BaseModel

from wardproof.schemas.declarations import Metric, Part, declaration_of

ModelT = TypeVar("ModelT", bound=BaseModel)

_CATALOGUE: dict[str, Metric] = {}


def declares_metrics(model: type[ModelT]) -> type[ModelT]:
    """Add a model's metrics to the catalogue. Two tasks may share a path only if they agree."""
    for path, metric in _metrics_of(model):
        metric = replace(metric, rests_on=None)  # the rules for sharing read that from the field
        if _CATALOGUE.setdefault(path, metric) != metric:
            raise TypeError(f"{model.__name__}: {path} names another metric. Choose another name.")
    return model


def metric_at(path: str) -> Metric:
    """Return a metric's declaration. An index in a list, as in `froc.2.sensitivity`, is ignored."""
    return _CATALOGUE[".".join(part for part in path.split(".") if not part.isdigit())]


def metric_range(path: str) -> tuple[float, float]:
    """Return the lowest and highest value that a metric can have."""
    return metric_at(path).range


def _metrics_of(model: type[BaseModel]) -> Iterator[tuple[str, Metric]]:
    """Yield the dotted path and declaration of each metric in a model, at any depth."""
    for name, field in model.model_fields.items():
        if metric := declaration_of(field, Metric):
            yield name, metric
            continue
        if get_origin(field.annotation) is dict:  # groups repeat the metrics of the whole
            continue
        kind = (get_args(field.annotation) or (field.annotation,))[0]  # of a list, or an option
        if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
            continue
        part = declaration_of(field, Part) or Part("")
        for path, inner in _metrics_of(kind):
            qualifier = f"{inner.qualifier} {part.qualifier}".strip()
            qualified = replace(inner, qualifier=qualifier, range=part.range or inner.range)
            yield f"{name}.{path}", qualified
