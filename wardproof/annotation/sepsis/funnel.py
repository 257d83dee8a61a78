"""Follow each stay through a definition's steps, to where it falls out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wardproof.annotation.sepsis.chart import Chart
from wardproof.annotation.sepsis.definitions import Definition
from wardproof.schemas.base import Texts
from wardproof.schemas.ehr.concepts import CULTURE
from wardproof.schemas.ehr.events import Flag
from wardproof.schemas.ehr.funnel import STEPS, Funnel
from wardproof.schemas.ehr.labels import LABEL_LEAD, Labels

_ORGAN_RESULTS = ("Creatinine", "eGFR", "Platelets", "Bilirubin_total", "PaO2", "Lactate")
_TOO_LATE = f"sepsis began over {LABEL_LEAD} hours after the last hour that is scored"


class FunnelProgress(NamedTuple):
    """How many steps one stay meets in turn, and what else tells of the export's completeness."""

    steps: int
    blood_culture: bool
    treated_days: int
    organ_results: bool


def progress_of(chart: Chart, definition: Definition, *, has_sepsis: bool) -> FunnelProgress:
    rule = definition.rule
    spans = rule.infection.drugs_in(chart)[["day", "last_day"]].tolist()
    return FunnelProgress(
        len(STEPS) if has_sepsis else rule.steps_reached(chart),
        bool(chart.among(chart.of(CULTURE), "detail", "blood").any()),
        len({day for first, last in set(spans) for day in range(first, max(first, last) + 1)}),
        any(len(chart.verbatim.of(x, Flag.IMPLAUSIBLE)) for x in _ORGAN_RESULTS),
    )


def why_not_septic(
    stays: Sequence[FunnelProgress], labels: Labels, definition: Definition
) -> Texts:
    """Say where each stay that counts as not septic fell out. Any other has nothing."""
    missed = [*(step.missed for step in definition.steps), _TOO_LATE]
    reasons = [
        f"treated, but {missed[0]}" if x.treated_days and not x.steps else missed[x.steps]
        for x in stays
    ]
    return np.where(labels.septic | (labels.excluded != ""), "", reasons)


def funnel_of(stays: Sequence[FunnelProgress], labels: Labels, definition: Definition) -> Funnel:
    return Funnel(
        stays=len(stays),
        **{name: sum(x.steps > n for x in stays) for n, name in enumerate(STEPS)},
        septic=int((labels.septic & (labels.excluded == "")).sum()),
        treated_without_culture=sum(x.treated_days > 0 and not x.steps for x in stays),
        meanings={name: step.asks for name, step in zip(STEPS, definition.steps, strict=True)},
    )
