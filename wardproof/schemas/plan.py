"""`plan.yaml`: the hospital's choices about how runs are scored."""

import difflib
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wardproof.schemas.base import Model, Name
from wardproof.schemas.ct.findings import Detection, MatchingRule, Performance, SetAside
from wardproof.tasks.agent.schemas.metrics import AgentFigures, Baseline, Suspicion
from wardproof.tasks.risk.schemas.metrics import Details, Figures, metric_names, metric_range

MAX_RESAMPLES = 100_000
MIN_RESAMPLES_TO_JUDGE = 100


class UtilityParameters(Model):
    """The challenge's utility function. Times are hours from onset."""

    dt_early: float = Field(-12, description="An alert starts to earn credit.")
    dt_optimal: float = Field(-6, description="An alert earns most; silence starts to cost.")
    dt_late: float = Field(3, description="An alert earns nothing more; silence costs most.")
    max_u_tp: float = Field(1, gt=0, description="Credit for an alert at dt_optimal.")
    min_u_fn: float = Field(-2, le=0, description="Cost of silence at dt_late.")
    u_fp: float = Field(-0.05, le=0, description="Cost of each hour of false alert.")
    u_tn: float = Field(0, ge=0, description="Credit for a silent hour in a never-septic stay.")

    @model_validator(mode="after")
    def _times_rise(self) -> Self:
        if not self.dt_early < self.dt_optimal < self.dt_late:
            raise ValueError("dt_early, dt_optimal and dt_late must rise in that order")
        return self


def _share(value: object) -> object:
    if isinstance(value, str) and value.endswith("%"):
        with suppress(InvalidOperation):
            return float(Decimal(value[:-1]) / 100)
    return value


def _hours(value: object) -> object:
    return re.sub(r"(?i) *h(ours?)?$", "", value) if isinstance(value, str) else value


def known_metric(metric: str, known: Sequence[str] = ()) -> str:
    """Return the dotted path of an estimate, or raise ValueError with the nearest ones."""
    known = known or [*metric_names(Figures), *metric_names(Details)]
    if metric not in known:
        name = {"sensitivity": "recall", "ppv": "precision"}.get(metric.lower(), metric.lower())
        close = [x for x in known if f".{x}".endswith(f".{name}")][:2]
        close = close or difflib.get_close_matches(metric.lower(), known, n=2, cutoff=0.3)
        raise ValueError(f"no such metric. Try {' or '.join(close or known[:1])}")
    return metric


Number = Annotated[float, BeforeValidator(_share)]  # 80% is 0.8


class AnyCriterion(Model):
    """A range that a figure's whole interval must lie in."""

    metric: str
    at_least: Number | None = None
    at_most: Number | None = None
    in_each: Name | None = Field(None, description="In every group of this attribute.")

    by_group: ClassVar[type[Model]]  # the figures that groups have

    @property
    def baseline(self) -> str | None:
        """The model whose figure is taken from the vendor's."""
        return None

    @model_validator(mode="after")
    def _can_be_judged(self) -> Self:
        bounds = [x for x in (self.at_least, self.at_most) if x is not None]
        if not bounds or bounds != sorted(bounds):
            raise ValueError("give at_least, or at_most, or both with at_least the lower")
        if self.in_each and self.metric not in metric_names(self.by_group):
            raise ValueError(f"{self.metric} is not worked out for groups; remove in_each")
        if max(bounds) > 1 and metric_range(self.metric)[1] == 1:
            raise ValueError(f"{self.metric} is never above 1; write a share as 0.8 or 80%")
        return self


class Criterion(AnyCriterion):
    metric: Annotated[str, AfterValidator(known_metric)]
    over: Literal["always", "los_steps", "sirs", "qsofa", "news2"] | None = Field(
        None, description="Less this baseline's."
    )

    by_group = Figures

    @property
    def baseline(self) -> str | None:
        return self.over

    @model_validator(mode="after")
    def _baselines_have_it(self) -> Self:
        if (self.metric, self.over) == ("tuned.utility", "always"):
            raise ValueError(
                "that difference is the metric tuned.over_always; use it, with no over"
            )
        if self.over and self.metric.startswith(("calibration.", "tuned.")):
            raise ValueError(f"the baselines have no {self.metric}; remove over")
        return self


class NoduleCriterion(AnyCriterion):
    metric: Annotated[str, AfterValidator(lambda x: known_metric(x, [*metric_names(Performance)]))]

    by_group = Detection


class AgentCriterion(AnyCriterion):
    metric: Annotated[str, AfterValidator(lambda x: known_metric(x, [*metric_names(AgentFigures)]))]
    over: Baseline | None = Field(None, description="Less this baseline's.")

    by_group = Suspicion

    @property
    def baseline(self) -> str | None:
        return self.over

    @model_validator(mode="after")
    def _a_grade_can_fail(self) -> Self:
        vacuous = self.at_least is not None and self.at_least <= 0
        if self.metric.startswith("scores.") and (self.over or vacuous):
            why = "for a difference" if self.over else "or a bound above 0"
            raise ValueError(f"a grade is never under 0; use signed_{self.metric} {why}")
        return self


class AnyPlan(Model):
    """Everything that decides the figures and verdicts, other than the runs themselves."""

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


class Plan(AnyPlan):
    criteria: tuple[Criterion, ...] = Field((), max_length=50)
    utility: UtilityParameters = UtilityParameters()
    silencing: Annotated[int, BeforeValidator(_hours)] = Field(8, ge=0, le=10_000)
    equal_alert_rate: Number = Field(0.1, gt=0, lt=1)


class NodulePlan(AnyPlan):
    criteria: tuple[NoduleCriterion, ...] = Field((), max_length=50)
    rule: MatchingRule = "overlap"
    not_counted: tuple[SetAside, ...] | None = Field(None, description="Left out, the rule's own.")

    @property
    def ignored(self) -> tuple[SetAside, ...]:
        """The kinds of finding on which a mark counts neither way."""
        if self.not_counted is not None:
            return self.not_counted
        return get_args(SetAside) if self.rule == "luna16" else ("calcified",)


class AgentPlan(AnyPlan):
    criteria: tuple[AgentCriterion, ...] = Field((), max_length=50)
    utility: UtilityParameters = UtilityParameters()
    horizon: Annotated[int, BeforeValidator(_hours)] = Field(
        24, ge=1, le=500, description="The hours of each stay that off-policy estimates cover."
    )

    @property
    def for_stays(self) -> Plan:
        """The plan under which its suspicions are scored as alerts."""
        asked = [x.in_each for x in self.criteria if x.in_each]
        subgroups = None if self.subgroups is None else (*self.subgroups, *asked)
        return Plan(
            subgroups=subgroups, utility=self.utility, resamples=self.resamples, seed=self.seed
        )
