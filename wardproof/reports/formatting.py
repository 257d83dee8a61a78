"""How figures and states are written, everywhere that they are shown."""

from collections.abc import Callable, Iterable

from wardproof.schemas import declarations
from wardproof.schemas.evaluation import (
    BASELINE,
    ENSEMBLE,
    AnyModelEvaluation,
    E_co,
    HasModels,
    Verdict,
)
from wardproof.schemas.metric_catalogue import metric_at
from wardproof.schemas.metrics import Estimate
from wardproof.schemas.runs import LookAhead

UNDEFINED = "undefined"
WITHHELD = "withheld"
NO_INTERVAL = "no interval"
WHY_WITHHELD = (
    "A figure is withheld so that no count of 1 to 10 patients can be worked out. "
    "Its own group may be large."
)
GROUPS_WITHHELD = (
    "This copy leaves out any group, and its name, that has 1 to 10 patients in a cell or would "
    "let a reader work out so few from other groups."
)
COMPOSITIONS = {"solid": "solid", "part_solid": "part-solid", "ground_glass": "ground glass"}
_MAX_NAME = 60
Style = Callable[[float | None], str]

LOOK_AHEAD: dict[LookAhead, str] = {
    "impossible": "impossible",
    "not_detected": "not detected",
    "detected": "DETECTED",
    "inconclusive": "inconclusive",
    "not_checked": "not checked",
}
VERDICTS: dict[Verdict, str] = {
    "pass": "Pass",
    "fail": "Fail",
    "inconclusive": "Inconclusive",
    "not_judged": "Not judged",
}


def decimal(value: float | None, places: int = 3) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:z,.{places}f}".replace("-", "\N{MINUS SIGN}")


def percent(value: float | None) -> str:
    """Rounding never turns a few into none, or most into all."""
    if value is None:
        return UNDEFINED
    if 0 < value < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= value < 1 else decimal(100 * value, 1) + "%"


def hundredths(value: float | None) -> str:
    return decimal(value, 2)


def tenths(value: float | None) -> str:
    return decimal(value, 1)


def whole(value: float | None) -> str:
    return decimal(value, 0)


def count(number: int | None) -> str:
    return WITHHELD if number is None else f"{number:,}"


def threshold(value: float | None) -> str:
    return "never alert" if value is None else f"{value:.6g}"


def _kept(estimate: Estimate, style: Style) -> Style:
    """Show no digit that a copy has rounded away."""
    if not estimate.rough:
        return style
    return _whole_percent if style is percent else hundredths


def _whole_percent(value: float | None) -> str:
    """A share that was rounded to 0 or 1 may have been a few, or most."""
    if value is None:
        return UNDEFINED
    return {0.0: "<1%", 1.0: ">99%"}.get(value) or whole(100 * value) + "%"


def value_of(estimate: Estimate, style: Style = decimal) -> str:
    return WITHHELD if estimate.withheld else _kept(estimate, style)(estimate.value)


def share(estimate: Estimate) -> str:
    """For a sentence that goes on with "of"."""
    if estimate.value is None:
        return "a withheld share" if estimate.withheld else "an undefined share"
    return value_of(estimate, percent)


def interval(estimate: Estimate, style: Style = decimal) -> str:
    if estimate.low is None or estimate.high is None:
        return "" if estimate.value is None else NO_INTERVAL
    low, high = map(_kept(estimate, style), (estimate.low, estimate.high))
    low, high = {"<1%": "0"}.get(low, low), {">99%": "100%", "100.0%": "100%"}.get(high, high)
    return f"{low.removesuffix('%')} to {high}"


def in_line(estimate: Estimate, style: Style = decimal) -> str:
    spread = interval(estimate, style)
    return value_of(estimate, style) + (f" ({spread})" if spread else "")


def counted(number: int | None, noun: str) -> str:
    if number is None:
        return f"a withheld number of {noun}s"
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def models(evaluation: HasModels[E_co]) -> dict[str, E_co]:
    """Return vendors by rank, then the unranked, then baselines, keyed as in comparisons."""
    vendors = sorted(evaluation.vendors.items(), key=lambda x: x[1].rank or float("inf"))
    return dict(vendors) | {BASELINE + key: x for key, x in evaluation.baselines.items()}


def shown(evaluation: HasModels[E_co]) -> dict[str, E_co]:
    """Return the models whose figures mean something."""
    return {key: model for key, model in models(evaluation).items() if not withheld(model)}


def withheld(model: AnyModelEvaluation) -> str:
    """Return why a model's figures are not shown, or nothing."""
    if not model.valid:
        return "Invalid: it looked ahead"
    return f"Failed: it scored no {model.unit}" if model.status == "failed" else ""


def short_name(key: str, model: AnyModelEvaluation) -> str:
    """A display name too long for a sentence or a cell is given once, with the vendor's details."""
    return model.display_name if len(model.display_name) <= _MAX_NAME else key


def names(evaluation: HasModels[AnyModelEvaluation]) -> dict[str, str]:
    """Return what to call each model. A display name that two share gets the short name too."""
    given = {key: short_name(key, model) for key, model in models(evaluation).items()}
    shared = [name for name in given.values() if list(given.values()).count(name) > 1]
    return {key: f"{x} ({key})" if x in shared else x for key, x in given.items()} | {
        ENSEMBLE: "The ensemble"
    }


_STYLES: dict[declarations.Style, Style] = {
    "percent": percent,
    "ten_thousandths": lambda value: decimal(value, 4),
    "decimal": decimal,
    "hundredths": hundredths,
    "tenths": tenths,
    "whole": whole,
}


def metric(path: str) -> tuple[str, Style]:
    """Return a figure's short label and how its values are written."""
    declared = metric_at(path)
    return declared.label, _STYLES[declared.style]


def metric_in_full(path: str) -> str:
    """Return a label that tells the figure from every other, such as "Recall by stay"."""
    declared = metric_at(path)
    return f"{declared.label} {declared.qualifier}".strip()
