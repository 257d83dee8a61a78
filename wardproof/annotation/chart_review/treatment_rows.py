"""The rows of a flowsheet that have bars: drugs, cultures, fluids and breathing support.

A row that sums up several drugs has no names on its bars. Each drug has a row of its own beneath
it, so that no name can stand over another drug's bar.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wardproof.annotation.sepsis import ventilation
from wardproof.annotation.sepsis.chart import Chart
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.care import BOLUS_ML
from wardproof.schemas.ehr.events import HOUR, Flag, Rows, flagged

Row = dict[str, Any]
HOURS_AFTER_ICU = 24  # for which events are drawn
_NOT_DIAGNOSTIC = ("screening", "serology")
_SHORT_ROUTES = {"intravenous": "IV", "intramuscular": "IM"}


class Span(NamedTuple):
    """One bar. It is `pale` if it is an order, a bare date, a slow fluid, or not invasive."""

    start: float
    end: float
    said: str
    pale: bool
    name: str


def in_view(chart: Chart, rows: Rows) -> Rows:
    """Return the events that reach into the hours that a flowsheet draws."""
    kept: Rows = rows[_reaches(chart, rows["occurred"], rows["ended"])]
    return kept


def _reaches(chart: Chart, start: Any, end: Any) -> Any:
    return (end >= -c.HOURS_BEFORE_ICU * HOUR) & (start <= chart.length + HOURS_AFTER_ICU * HOUR)


def treatment(chart: Chart) -> list[Row]:
    """Return the rows of each kind of treatment that the cohort has. None runs past a death."""
    drugs, pressors = chart.of(c.ANTIMICROBIAL), chart.of(c.VASOPRESSOR)
    cultures, known = chart.charted(c.CULTURE), chart.events.concepts
    rows = []
    if c.ANTIMICROBIAL in known:
        systemic = drugs[~chart.among(drugs, "route", c.SURFACE)]
        rows += _group("Antimicrobials", "drug", _spans(chart, systemic, "drug"))
    if c.CULTURE in known:
        blood = chart.among(cultures, "detail", "blood")
        others = ~blood & ~chart.among(cultures, "detail", *_NOT_DIAGNOSTIC)
        rows.append(_row("Blood cultures", "culture", _spans(chart, cultures[blood], "culture")))
        rows += _group("Other cultures", "culture", _spans(chart, cultures[others], "culture"))
    if c.VASOPRESSOR in known:
        running = pressors[pressors["value"] != 0]
        rows += _group("Vasopressors", "pressor", _spans(chart, running, "pressor"))
    if known & {c.VENTILATION, "VentilatorMode", "OxygenDevice"}:
        rows += _group("Ventilation", "support", _support(chart))
    if c.FLUID in known:
        fluids = chart.of(c.FLUID)
        given = _row("IV fluids", "fluid", _spans(chart, fluids[fluids["value"] > 0], "fluid"))
        rows.append(given | {"absent": "none recorded in the ICU; any others were not kept"})
    if chart.death <= chart.length + HOURS_AFTER_ICU * HOUR:
        for row in (x for x in rows if x["style"] in ("drug", "pressor", "support")):
            row["absent"] = "none recorded in these hours, up to the death"
    return rows


def not_systemic(chart: Chart) -> list[Row]:
    """Return a row for each topical drug, and for screening swabs and serology."""
    drugs, cultures = chart.of(c.ANTIMICROBIAL), chart.charted(c.CULTURE)
    topical = _spans(chart, drugs[chart.among(drugs, "route", c.SURFACE)], "drug")
    swabs = _spans(chart, cultures[chart.among(cultures, "detail", *_NOT_DIAGNOSTIC)], "culture")
    return [*rows_by_name(topical, "drug", ", topical"), *rows_by_name(swabs, "culture")]


def rows_by_name(spans: Sequence[Span], style: str, suffix: str = "") -> list[Row]:
    """Return a row for each drug, culture or kind of support, in the order of its first bar."""
    return [
        _row(name + suffix, style, [x for x in spans if x.name == name]) | {"indented": True}
        for name in dict.fromkeys(x.name for x in spans)
    ]


def _group(label: str, style: str, spans: Sequence[Span]) -> list[Row]:
    """The first row is `named`: pointing at it names all that ran in that hour."""
    return [_row(label, style, spans) | {"named": True}, *rows_by_name(spans, style)]


def _row(label: str, style: str, spans: Sequence[Span]) -> Row:
    return {
        "kind": "spans",
        "style": style,
        "label": label,
        "named": False,
        "spans": [list(x) for x in spans],
        "absent": "none recorded in these hours",
    }


def _spans(chart: Chart, rows: Rows, style: str) -> list[Span]:
    return [
        Span(
            start=round(x["occurred"] / HOUR, 4),
            end=round(x["ended"] / HOUR, 4),
            said=_described(chart, x, style),
            pale=bool(flagged(x, Flag.ORDER | Flag.DATE_ONLY)) or (style == "fluid" and _slow(x)),
            name=chart.word(x["detail"]),
        )
        for x in in_view(chart, rows)
    ]


def _slow(fluid: Rows) -> bool:
    """Say if it is too little for a bolus in any one hour. That is drawn faintly."""
    return bool(fluid["value"] < BOLUS_ML * max((fluid["ended"] - fluid["occurred"]) / HOUR, 1))


def _described(chart: Chart, event: Rows, style: str) -> str:
    said = {"culture": "taken", "pressor": "running"}.get(style, "given")
    if style == "pressor" and np.isfinite(event["value"]):
        said = f"{event['value']:.2g} µg/kg/min"
    if flagged(event, Flag.ORDER):
        said = "ordered"
    if style == "drug" and (route := chart.word(event["route"])) != "unknown":
        said += f", {_SHORT_ROUTES.get(route, route)}"
    if style == "fluid":
        hours = (event["ended"] - event["occurred"]) / HOUR
        said = f"{event['value']:,.0f} mL" + f" over {hours:.1f} h" * bool(hours >= 0.1)
    if flagged(event, Flag.DATE_ONLY):
        said += " (date only)"
    if flagged(event, Flag.NO_END | Flag.ENDS_FIRST):
        said += " (end not known)"
    return said


def _support(chart: Chart) -> list[Span]:
    return sorted(
        Span(x.start / HOUR, x.end / HOUR, x.support, x.support != "invasive", x.support)
        for x in ventilation.spells(chart, as_mimic_code=False)
        if x.support in c.SUPPORT[:4] and _reaches(chart, x.start, x.end)
    )
