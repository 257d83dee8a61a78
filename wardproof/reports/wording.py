"""How figures and states are written, everywhere that they are shown."""

from collections.abc import Callable, Iterable

from wardproof.schemas.evaluation import Estimate, Evaluation, ModelEvaluation
from wardproof.schemas.runs import LookAhead

UNDEFINED = "undefined"
Style = Callable[[float | None], str]

LOOK_AHEAD: dict[LookAhead, str] = {
    "impossible": "impossible",
    "not_detected": "not detected",
    "detected": "DETECTED",
    "inconclusive": "inconclusive",
    "not_checked": "not checked",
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


def interval(estimate: Estimate, style: Style = decimal) -> str:
    if estimate.low is None or estimate.high is None:
        return "" if estimate.value is None else "no interval"
    return f"{style(estimate.low).removesuffix('%')} to {style(estimate.high)}"


def in_line(estimate: Estimate, style: Style = decimal) -> str:
    spread = interval(estimate, style)
    return style(estimate.value) + (f" ({spread})" if spread else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def models(evaluation: Evaluation) -> dict[str, ModelEvaluation]:
    """Return vendors by rank, then the unranked, then baselines, keyed as in comparisons."""
    vendors = sorted(evaluation.vendors.items(), key=lambda x: x[1].rank or float("inf"))
    return dict(vendors) | {f"baseline:{key}": x for key, x in evaluation.baselines.items()}


def shown(evaluation: Evaluation) -> dict[str, ModelEvaluation]:
    """Return the models whose figures mean something."""
    return {key: model for key, model in models(evaluation).items() if not withheld(model)}


def withheld(model: ModelEvaluation) -> str:
    """Return why a model's figures are not shown, or nothing."""
    if not model.valid:
        return "Invalid: it looked ahead"
    return "Failed: it scored no hour" if model.status == "failed" else ""
