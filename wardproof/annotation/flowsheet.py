"""One stay as a reader sees it. It is built from measurements and treatments alone.

Only the concepts named here are drawn, so no label, score of an incumbent or analyst's subgroup
can reach a reader. Times are hours from ICU admission, and ICU hour h is the span (h - 1, h].
"""

from collections.abc import Iterator, Mapping
from math import ceil, floor
from typing import Any, NamedTuple

import numpy as np

from wardproof.annotation import sofa, ventilation
from wardproof.annotation.chart import Chart
from wardproof.schemas import concepts as c
from wardproof.schemas.base import Floats
from wardproof.schemas.care import BOLUS_ML
from wardproof.schemas.events import HOUR, Flag, Rows, flagged

Series = tuple[Floats, Floats]  # times and values
Row = dict[str, Any]


class Shown(NamedTuple):
    """A value under `low` or over `high` is marked. They are usual adult limits."""

    label: str
    low: float | None = None
    high: float | None = None


# Fever, a fast pulse, fast breathing and white cells are marked where they meet SIRS. The mean
# pressure, platelets, bilirubin, creatinine and GCS are marked where they earn a SOFA point.
MEASURES = {
    "Temp": Shown("Temperature", 36, 38),
    "HR": Shown("Heart rate", 50, 90),
    "SBP": Shown("Systolic", 100, 180),
    "MAP": Shown("MAP", 70, 130),
    "Resp": Shown("Resp. rate", 10, 20),
    "O2Sat": Shown("SpO\N{SUBSCRIPT TWO}", 92),
    "WBC": Shown("White cells", 4, 12),
    "Lactate": Shown("Lactate", high=2),
    "Creatinine": Shown("Creatinine", high=1.19),
    "Platelets": Shown("Platelets", 150, 450),
    "Bilirubin_total": Shown("Bilirubin", high=1.19),
    "FiO2": Shown("FiO\N{SUBSCRIPT TWO}", high=0.5),
    "GCS": Shown("GCS", 15),
    "GCS_eye": Shown("GCS eye", 4),
    "GCS_verbal": Shown("GCS verbal", 5),
    "GCS_motor": Shown("GCS motor", 6),
    "pH": Shown("pH", 7.35, 7.45),
    "PaO2": Shown("PaO\N{SUBSCRIPT TWO}", 75),
    "PaCO2": Shown("PaCO\N{SUBSCRIPT TWO}", 35, 45),
    "SaO2": Shown("SaO\N{SUBSCRIPT TWO}", 92),
    "EtCO2": Shown("EtCO\N{SUBSCRIPT TWO}", 30, 45),
    "HCO3": Shown("Bicarbonate", 22, 29),
    "BaseExcess": Shown("Base excess", -3, 3),
    "BUN": Shown("Urea nitrogen", 6, 24),
    "Potassium": Shown("Potassium", 3.5, 5.1),
    "Chloride": Shown("Chloride", 96, 108),
    "Calcium": Shown("Calcium", 8.4, 10.3),
    "Magnesium": Shown("Magnesium", 1.6, 2.6),
    "Phosphate": Shown("Phosphate", 2.5, 4.5),
    "Glucose": Shown("Glucose", 70, 180),
    "AST": Shown("AST", high=40),
    "Alkalinephos": Shown("Alk. phos.", high=130),
    "Bilirubin_direct": Shown("Direct bilirubin", high=0.3),
    "TroponinI": Shown("Troponin I", high=0.04),
    "Hgb": Shown("Haemoglobin", 12, 17.5),
    "Hct": Shown("Haematocrit", 36, 52),
    "PTT": Shown("PTT", 25, 37),
    "Fibrinogen": Shown("Fibrinogen", 150, 400),
    "Urine": Shown("Urine"),
    "O2Flow": Shown("Oxygen flow"),
    "DBP": Shown("Diastolic", 50, 110),
}
_PANELS = (("Temp",), ("HR",), ("SBP", "MAP"), ("Resp",), ("O2Sat",))
_KEY_RESULTS = ("WBC", "Lactate", "Creatinine", "Platelets", "Bilirubin_total", "FiO2")
_HOURS_BEFORE, _HOURS_AFTER = 48, 24  # the ICU stay, for which events are drawn
_UNITS = {"C": "°C", "10^3/uL": "10³/µL", "fraction": "", "pH": "", "score": ""}


def from_hours(
    values: Mapping[str, Series], first: int, last: int, units: Mapping[str, str]
) -> dict[str, Any]:
    """`values` are by ICU hour. Each is drawn in the middle of its hour."""
    series = {name: (hours - 0.5, x) for name, (hours, x) in values.items()}
    return _sheet(series, [], (first - 1, last), (min(first - 1, 0), last), units, {})


def from_events(chart: Chart, units: Mapping[str, str]) -> dict[str, Any]:
    """Events are drawn when they occurred, as labels take them. The stay ends at death.

    Implausible values, and results that were corrected, are not drawn. What else labels pass
    over is, for a reader can judge it.
    """
    length = chart.lived / HOUR
    end = chart.length + _HOURS_AFTER * HOUR

    def near(rows: Rows) -> Rows:
        inside = (rows["ended"] / HOUR >= -_HOURS_BEFORE) & (rows["occurred"] <= end)
        kept: Rows = rows[inside]
        return kept

    untrue = Flag.IMPLAUSIBLE | Flag.REPLACED
    measured = {name: near(chart.verbatim.of(name, untrue)) for name in MEASURES}
    series = {name: (x["occurred"] / HOUR, x["value"]) for name, x in measured.items()}
    signs = {name: _signs(x[np.isfinite(x["value"])]) for name, x in measured.items()}
    drugs, cultures, pressors = (
        near(chart.verbatim.of(x, Flag.REPLACED))
        for x in (c.ANTIMICROBIAL, c.CULTURE, c.VASOPRESSOR)
    )
    pressors = pressors[pressors["value"] != 0]
    fluids = chart.of(c.FLUID) if c.FLUID in chart.events.concepts else chart.rows[:0]
    systemic, blood = (
        ~chart.among(drugs, "route", c.SURFACE),
        chart.among(cultures, "detail", "blood"),
    )
    diagnostic = ~blood & ~chart.among(cultures, "detail", "screening", "serology")
    overview = [
        (c.ANTIMICROBIAL, _spans(chart, "Antimicrobials", "drug", drugs[systemic], named=True)),
        (c.CULTURE, _spans(chart, "Blood cultures", "culture", cultures[blood])),
        (c.CULTURE, _spans(chart, "Other cultures", "culture", cultures[diagnostic], named=True)),
        (c.VASOPRESSOR, _spans(chart, "Vasopressors", "pressor", pressors, named=True)),
        (c.FLUID, _spans(chart, "IV fluids", "fluid", fluids[fluids["value"] > 0])),
    ]
    treatment = [row for concept, row in overview if concept in chart.events.concepts]
    each = [
        *_by_detail(chart, drugs[systemic], "drug"),
        *_by_detail(chart, drugs[~systemic], "drug", ", topical"),
        *_by_detail(chart, pressors, "pressor"),
        *_by_detail(chart, cultures, "culture", " culture"),
    ]
    sections: list[Row] = [
        {"title": "Treatment", "rows": [*treatment, *_support(chart)]},
        {"title": "SOFA, worst in 24 hours", "rows": list(_sofa(chart))},
        {"title": "Each drug and culture", "rows": each, "detail": True},
    ]
    times = np.concatenate([x["occurred"] for x in (*measured.values(), drugs, cultures)]) / HOUR
    span = floor(max(times.min(initial=0), -_HOURS_BEFORE)), ceil(times.max(initial=length))
    return _sheet(series, sections, (0, length), span, units, signs)


def _signs(rows: Rows) -> dict[str, str]:
    """Return the sign of each censored value, by its place."""
    return {
        str(n): sign
        for flag, sign in ((Flag.BELOW, "<"), (Flag.ABOVE, ">"))
        for n in np.flatnonzero(flagged(rows, flag)).tolist()
    }


def _sheet(
    series: Mapping[str, Series],
    between: list[Row],
    recorded: tuple[float, float],
    span: tuple[int, int],
    units: Mapping[str, str],
    signs: Mapping[str, Mapping[str, str]],
) -> dict[str, Any]:
    def row(name: str) -> Row:
        times, values = series.get(name, (np.zeros(0), np.zeros(0)))
        known = np.isfinite(values)
        return MEASURES[name]._asdict() | {
            "kind": "values",
            "icu_only": bool(between) and name not in c.LABEL_INPUTS,
            "unit": _UNITS.get(units[name], units[name]),
            "times": times[known].round(4).tolist(),
            "values": values[known].round(3).tolist(),
            "signs": signs.get(name, {}),
        }

    placed = {*_KEY_RESULTS, *(name for panel in _PANELS for name in panel)}
    others = [x for name in MEASURES if name not in placed and (x := row(name))["values"]]
    return {
        "span": span,
        "recorded": recorded,
        "sections": [
            {"rows": [{"kind": "lines", "lines": list(map(row, panel))} for panel in _PANELS]},
            {"title": "Key results", "rows": list(map(row, _KEY_RESULTS))},
            *between,
            {"title": "Other results", "rows": others, "detail": True},
        ],
    }


def _by_detail(chart: Chart, rows: Rows, style: str, suffix: str = "") -> Iterator[Row]:
    """Yield a row for each drug or kind of culture, in the order in which they began."""
    for detail in dict.fromkeys(rows["detail"][np.argsort(rows["occurred"])].tolist()):
        yield _spans(chart, chart.word(detail) + suffix, style, rows[rows["detail"] == detail])


def _spans(chart: Chart, label: str, style: str, rows: Rows, *, named: bool = False) -> Row:
    """A row that is `named` holds several drugs or cultures, and writes which is which."""
    spans = [
        [
            *(round(x[end] / HOUR, 4) for end in ("occurred", "ended")),
            _described(chart, x, style),
            bool(x["flags"] & (Flag.ORDER | Flag.DATE_ONLY)) or (style == "fluid" and _slow(x)),
            chart.word(x["detail"]),
        ]
        for x in rows[np.argsort(rows["occurred"])]
    ]
    return {"kind": "spans", "style": style, "label": label, "named": named, "spans": spans}


def _slow(fluid: Rows) -> bool:
    """Say if it is too little for a bolus in any one hour. That is drawn faintly."""
    return bool(fluid["value"] < BOLUS_ML * max((fluid["ended"] - fluid["occurred"]) / HOUR, 1))


def _described(chart: Chart, event: Rows, style: str) -> str:
    said = {"culture": "taken", "pressor": "running"}.get(style, "given")
    if flagged(event, Flag.ORDER):
        said = "ordered"
    if style == "drug" and (route := chart.word(event["route"])) != "unknown":
        said += f", {route}"
    if style == "pressor" and np.isfinite(event["value"]):
        said = f"{event['value']:.2g} µg/kg/min"
    if style == "fluid":
        hours = (event["ended"] - event["occurred"]) / HOUR
        said = f"{event['value']:,.0f} mL" + f" over {hours:.1f} h" * bool(hours >= 0.1)
    return said + " (date only)" * bool(flagged(event, Flag.DATE_ONLY))


def _support(chart: Chart) -> Iterator[Row]:
    spells = [(x.support, x.start, x.end) for x in ventilation.spells(chart, as_mimic_code=False)]
    spells += [("invasive", x["occurred"], x["ended"]) for x in chart.of(c.VENTILATION)]
    spans = [
        [a / HOUR, b / HOUR, x, x != "invasive", x] for x, a, b in spells if x in c.SUPPORT[:4]
    ]
    if chart.events.concepts & {c.VENTILATION, "VentilatorMode", "OxygenDevice"}:
        row = {"kind": "spans", "style": "support", "label": "Ventilation", "named": True}
        yield row | {"spans": sorted(spans)}


def _sofa(chart: Chart) -> Iterator[Row]:
    """A part for which the cohort has no data is left out, not shown as 0."""
    scores, concepts = sofa.by_icu_hour(chart), chart.events.concepts
    yield {"kind": "score", "label": "Total", "most": 16, "points": scores.total.tolist()}
    for part, points in zip(sofa.PARTS, scores.parts.T.tolist(), strict=True):
        if any(points) or any(needs <= concepts for needs in sofa.INPUTS[part]):
            label = "CNS" if part == "cns" else part.capitalize()
            yield {"kind": "score", "label": label, "most": 4, "points": points}
