"""An estimate with its interval, and how a metric is found by its dotted path."""

from collections.abc import Iterator
from typing import Annotated, get_args

from pydantic import BaseModel, Field

from wardproof.schemas.base import Model

# How many patients stand in each cell behind some metrics, which decides what may be shared.
CellPatients = Annotated[list[int], Field(default_factory=list, exclude_if=lambda cells: not cells)]


class Estimate(Model):
    """A value and its 95% interval. Whatever is undefined, or withheld from a copy, is null."""

    value: float | None
    low: float | None
    high: float | None
    withheld: bool = Field(False, exclude_if=lambda withheld: not withheld)
    rough: bool = Field(False, exclude_if=lambda rough: not rough)  # a copy kept two decimals
    no_interval: str | None = Field(
        None,
        exclude_if=lambda why: not why,
        description="Why a figure has a value but no interval.",
    )


UNDEFINED = Estimate(value=None, low=None, high=None)


class Confusion(Model):
    """The four counts of a confusion matrix."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int


def metric_names(model: type[BaseModel]) -> Iterator[str]:
    """Yield the dotted path of each estimate in a model, such as `hourly.auroc`."""
    for name, field in model.model_fields.items():
        kinds = get_args(field.annotation)
        kind = kinds[0] if type(None) in kinds else field.annotation
        if kind is Estimate:
            yield name
        elif isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from (f"{name}.{inner}" for inner in metric_names(kind))


def estimate_at(model: BaseModel, metric: str) -> Estimate | None:
    """Return the estimate at a dotted path, or None if this model has no such part."""
    part: object = model
    for name in metric.split("."):
        part = getattr(part, name, None)
    return part if isinstance(part, Estimate) else None
