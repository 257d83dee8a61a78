"""`plan.yaml`: the hospital's choices about how runs are scored."""

import difflib
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from wardproof.schemas.base import Model, Name
from wardproof.schemas.metric_catalogue import metric_range
from wardproof.schemas.metrics import metric_names

MAX_RESAMPLES = 100_000
MIN_RESAMPLES_TO_JUDGE = 100
_METRIC_SYNONYMS = {"sensitivity": "recall", "ppv": "precision"}


def _share(value: object) -> object:
    """Read a percentage, such as 80%, as a share. Leave any other value as it is."""
    if isinstance(value, str) and value.endswith("%"):
        with suppress(InvalidOperation):
            return float(Decimal(value[:-1]) / 100)
    return value


def strip_hours_unit(value: object) -> object:
    """Drop the unit from a number of hours, such as 6h."""
    return re.sub(r"(?i) *h(ours?)?$", "", value) if isinstance(value, str) else value


def known_metric(metric: str, known: Sequence[str]) -> str:
    """Return the dotted path of an estimate, or raise ValueError with the nearest ones."""
    if metric not in known:
        name = _METRIC_SYNONYMS.get(metric.lower(), metric.lower())
        close = [path for path in known if f".{path}".endswith(f".{name}")][:2]
        close = close or difflib.get_close_matches(metric.lower(), known, n=2, cutoff=0.3)
        raise ValueError(f"no such metric. Try {' or '.join(close or known[:1])}")
    return metric


Number = Annotated[float, BeforeValidator(_share)]  # 80% is 0.8


class AnyCriterion(Model):
    """A range that a metric's whole interval must lie in."""

    metric: str
    at_least: Number | None = None
    at_most: Number | None = None
    in_each: Name | None = Field(None, description="In every group of this attribute.")

    by_group: ClassVar[type[Model]]  # the metrics that groups have

    @property
    def baseline(self) -> str | None:
        """The model whose metric is subtracted from the vendor's, if there is one."""
        return None

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        bounds = [bound for bound in (self.at_least, self.at_most) if bound is not None]
        if not bounds or bounds != sorted(bounds):
            raise ValueError("give at_least, or at_most, or both with at_least the lower")
        if self.in_each and self.metric not in metric_names(self.by_group):
            raise ValueError(f"{self.metric} is not worked out for groups; remove in_each")
        if max(bounds) > 1 and metric_range(self.metric)[1] == 1:
            raise ValueError(f"{self.metric} is never above 1; write a share as 0.8 or 80%")
        return self


class AnyPlan(Model):
    """Everything that decides the metrics and verdicts, other than the runs themselves."""

    labels: Name | None = None
    subgroups: tuple[Name, ...] | None = Field(None, description="Left out, every attribute.")
    max_unscored: Number = Field(0.01, ge=0, le=1)
    criteria: tuple[AnyCriterion, ...] = ()
    resamples: int = Field(1000, ge=0, le=MAX_RESAMPLES)
    seed: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _enough_resamples(self) -> Self:
        if self.criteria and self.resamples < MIN_RESAMPLES_TO_JUDGE:
            raise ValueError(f"criteria need resamples of {MIN_RESAMPLES_TO_JUDGE} or more")
        return self
