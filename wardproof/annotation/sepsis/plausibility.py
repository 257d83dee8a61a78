"""The signs that a gap in the export, and not the patients, decided a label set.

docs/labels.md gives the evidence for each threshold.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from wardproof.annotation.sepsis.definitions import Definition
from wardproof.annotation.sepsis.funnel import FunnelProgress
from wardproof.schemas.ehr.funnel import LabelWarning

_COURSE_DAYS = 4  # longer than prophylaxis for surgery
_CHECK_CULTURES = (
    "A stay with no culture is never labelled septic, so check that the export has every culture, "
    "negative ones too."
)


class Sign(NamedTuple):
    """It is raised if it is `true_of` at least `fewest` stays, and `share` of those `among`.

    It is left out if it would only repeat one of the signs in `unless`.
    """

    finding: str
    advice: str
    true_of: Callable[[FunnelProgress], bool]
    among: Callable[[FunnelProgress], bool]
    share: float
    fewest: int = 10
    unless: tuple[str, ...] = ()


def _stops_after(steps: int, share: float, finding: str, advice: str) -> Sign:
    return Sign(finding, advice, lambda x: x.steps == steps, lambda x: x.steps >= steps, share)


SIGNS = {
    "few_cultures": _stops_after(
        0, 0.9, "Cultures are recorded for few stays: nearly all have {no_culture}", _CHECK_CULTURES
    ),
    "courses_without_culture": Sign(
        f"Many stays that were treated on {_COURSE_DAYS} days or more have {{no_culture}}",
        _CHECK_CULTURES,
        lambda x: x.steps == 0,
        lambda x: x.treated_days >= _COURSE_DAYS,
        0.4,
    ),
    "treated_without_culture": Sign(
        "Most stays that were treated have {no_culture}",
        _CHECK_CULTURES,
        lambda x: x.steps == 0,
        lambda x: x.treated_days > 0,
        0.7,
        unless=("courses_without_culture",),
    ),
    "few_treated": Sign(  # a screening swab, which `mimic` counts, is no reason to treat
        "Most stays with a blood culture have no antimicrobial that the definition counts",
        "Check that the export has every drug given, with its name and route.",
        lambda x: not x.treated_days,
        lambda x: x.blood_culture,
        0.7,
    ),
    "few_paired": _stops_after(
        2,
        0.7,
        "In most stays that have both, no drug was started close in time to a culture",
        "Check that a culture's time is when it was taken, and that the tables share one clock.",
    ),
    "short_courses": _stops_after(
        3,
        0.8,
        "Nearly all treatment that began near a culture stops early",
        "Check that the export has every dose, on the wards too.",
    ),
    "few_organ_results": Sign(
        "Many stays have no creatinine, platelets, bilirubin, lactate or arterial gas",
        "Check that the export has the laboratory's results, and that their codes are mapped.",
        lambda x: not x.organ_results,
        lambda _: True,
        0.5,
    ),
    "few_organ_rises": _stops_after(
        4,
        0.8,
        "Nearly all stays that were treated for an infection show no organ dysfunction",
        "Check that the export has results, vasopressors and ventilation, with their units.",
    ),
    "nearly_all_septic": Sign(
        "Nearly every stay meets the definition",
        "Check the export's units, and that it was not limited to patients with sepsis.",
        lambda x: x.steps == 5,
        lambda _: True,
        0.85,
    ),
}
SIGNS["hardly_any_septic"] = Sign(
    "Nearly every stay falls short of the definition",
    "Check the step of the funnel at which most stays are lost.",
    lambda x: x.steps < 5,
    lambda _: True,
    0.99,
    fewest=200,
    unless=tuple(SIGNS),
)


def doubts_about(stays: Sequence[FunnelProgress], definition: Definition) -> list[LabelWarning]:
    found: dict[str, LabelWarning] = {}
    for kind, sign in SIGNS.items():
        among = [sign.true_of(x) for x in stays if sign.among(x)]
        raised = sum(among) >= sign.fewest and sum(among) / len(among) >= sign.share
        if raised and not found.keys() & sign.unless:
            finding = sign.finding.format(no_culture=definition.steps[0].missed)
            found[kind] = LabelWarning(
                kind=kind, finding=finding, stays=sum(among), of=len(among), advice=sign.advice
            )
    return list(found.values())
