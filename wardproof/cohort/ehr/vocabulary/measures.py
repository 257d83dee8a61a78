"""Each measure's unit, the units that it is converted from, and its plausible range."""

import re
from collections.abc import Mapping
from typing import NamedTuple

FAHRENHEIT = "f"


class Measure(NamedTuple):
    """A measure's unit and plausible range, and the units that it is converted from.

    `others` gives the factor from each other unit, as `unit_key` spells it. `needs_unit` is set
    where hospitals differ, so that none may be assumed.
    """

    unit: str
    low: float
    high: float
    others: Mapping[str, float] = {}
    needs_unit: bool = False


def _same(*units: str) -> dict[str, float]:
    """Return these units, each with a factor of 1."""
    return dict.fromkeys(units, 1)


def _by_mass(low: float, high: float, per_millimole: float, **more: float) -> Measure:
    """Return a measure in mg/dL, of which 1 mmol/L is `per_millimole`.

    `more` gives the factors of other amounts in a litre.
    """
    others = {"mmol/l": per_millimole, "umol/l": per_millimole / 1000, "mg/l": 0.1, "g/l": 100}
    others["mg%"] = 1
    others |= {f"{amount}/l": factor for amount, factor in more.items()}
    return Measure("mg/dL", low, high, others, needs_unit=True)


_BEATS = _same("bpm", "beats/min", "breaths/min", "br/min", "insp/min", "resp/min", "rpm", "1/min")
_SHARE = {"fraction": 100, "l/l": 100, "1": 100, "ratio": 100}
_PRESSURE = {"kpa": 7.50062, "torr": 1}
_ION = _same("meq/l")
_CELLS = _same("10^9/l", "k/ul", "10^3/mm3", "k/mm3", "/nl", "bil/l", "g/l", "giga/l")
_CELLS |= dict.fromkeys(("/ul", "/mm3", "10^6/l"), 0.001)
_ENZYME = {"u/l": 1, "intu/l": 1, "ukat/l": 60}
_POUNDS = dict.fromkeys(("lb", "lbs", "pounds"), 0.453592)
_SCORE = _same("score", "points", "point", "1")

MEASURES = {
    "HR": Measure("/min", 10, 300, _BEATS),
    "O2Sat": Measure("%", 20, 100, _SHARE),
    "Temp": Measure("C", 20, 45, {FAHRENHEIT: 1}),
    "SBP": Measure("mmHg", 20, 320, _PRESSURE),
    "MAP": Measure("mmHg", 10, 250, _PRESSURE),
    "DBP": Measure("mmHg", 5, 220, _PRESSURE),
    "Resp": Measure("/min", 1, 90, _BEATS),
    "EtCO2": Measure("mmHg", 1, 150, _PRESSURE, True),
    "BaseExcess": Measure("mmol/L", -45, 45, _ION),
    "HCO3": Measure("mmol/L", 1, 70, _ION),
    "FiO2": Measure("fraction", 0.2, 1, _same("%", "1", "ratio")),  # the value tells its scale
    "pH": Measure("pH", 6.3, 8, _same("u", "phu", "1")),
    "PaCO2": Measure("mmHg", 8, 250, _PRESSURE, True),
    "SaO2": Measure("%", 20, 100, _SHARE),
    "AST": Measure("IU/L", 1, 50_000, _ENZYME),
    "BUN": _by_mass(1, 350, 2.801),
    "Alkalinephos": Measure("IU/L", 1, 10_000, _ENZYME),
    "Calcium": _by_mass(3, 22, 4.008, meq=2.004),
    "Chloride": Measure("mmol/L", 50, 160, _ION),
    "Creatinine": _by_mass(0.05, 30, 1000 / 88.4),
    "Bilirubin_direct": _by_mass(0, 60, 1000 / 17.1),
    "Glucose": _by_mass(10, 2500, 18.016),
    "Lactate": Measure("mmol/L", 0.1, 40, _ION | {"mg/dl": 1 / 9.008}, True),
    "Magnesium": _by_mass(0.3, 15, 2.431, meq=1.2155),
    "Phosphate": _by_mass(0.2, 25, 3.097),
    "Potassium": Measure("mmol/L", 1, 12, _ION),
    "Bilirubin_total": _by_mass(0.05, 90, 1000 / 17.1),
    "TroponinI": Measure("ng/mL", 0, 1000, {"ug/l": 1, "ng/l": 0.001, "pg/ml": 0.001}, True),
    "Hct": Measure("%", 5, 80, _SHARE),
    "Hgb": Measure("g/dL", 1.5, 27, {"g/l": 0.1, "mmol/l": 1.611}, True),
    "PTT": Measure("s", 10, 300, _same("sec", "secs", "second", "seconds")),
    "WBC": Measure("10^3/uL", 0, 800, _CELLS),
    "Fibrinogen": Measure("mg/dL", 10, 2500, {"g/l": 100}, True),
    "Platelets": Measure("10^3/uL", 1, 3000, _CELLS),
    "PaO2": Measure("mmHg", 15, 760, _PRESSURE, True),
    "GCS": Measure("score", 3, 15, _SCORE),
    "GCS_eye": Measure("score", 1, 4, _SCORE),
    "GCS_verbal": Measure("score", 1, 5, _SCORE),
    "GCS_motor": Measure("score", 1, 6, _SCORE),
    "Urine": Measure("mL", 0, 20_000, {"cc": 1, "l": 1000}),
    "Irrigant": Measure("mL", 0, 20_000, {"cc": 1, "l": 1000}),
    "O2Flow": Measure("L/min", 0, 100, _same("lpm", "l")),
    "eGFR": Measure("mL/min", 0, 300),
    "Weight": Measure("kg", 1, 500, _POUNDS | {"oz": 0.0283495, "g": 0.001}, True),
}
# A fluid's factors to mL, and to mL an hour.
VOLUMES = {"ml": 1, "cc": 1, "l": 1000}
FLOWS = {
    f"{volume}/{period}": millilitres * per_hour
    for volume, millilitres in VOLUMES.items()
    for period, per_hour in (("h", 1), ("min", 60))
}

# The replacements that `unit_key` makes, in this order.
_RESPELT = (
    (r"[µμ]|micro|mc(?=g|l|mol)", "u"),
    (r"/\{1\.73_?m2\}|/ ?1\.73.*", ""),  # eGFR's body surface
    (r" per ", "/"),
    (r"[.·*\s]*(?<![a-z])([a-z]+)\^?-1\b", r"/\1"),  # ug.kg-1.min-1
    (r"/\(kg[.*](\w+)\)|/(\w+)/kg", r"/kg/\1\2"),
    (r"grams?\b", "g"),
    (r"lit(er|re)s?\b", "l"),
    (r"milli", "m"),
    (r"\bcells\b", ""),
    (r"^\{([a-z]+)\}$", r"\1"),
    (r"\{.*?\}|[\s\[\]()°º]|^deg(rees?)?|_av|\.$|^#", ""),
    (r"^deg(rees?)?|(?<=m)\^", ""),
    (r"^[x×*]?10(\^|\*+|e)?([369])", r"10^\2"),  # noqa: RUF001
    (r"^(cel(sius)?|℃)$", "c"),
    (r"^(fahrenheit|℉)$", FAHRENHEIT),
    (r"^per(?!cent)", "/"),
    (r"^percent$", "%"),
    (r"minutes?$", "min"),
    (r"/(hr|hours?)$", "/h"),
    (r"^(thous|thou|thousand|th|x?1000)/", "k/"),
    (r"/cu?mm$", "/mm3"),
    (r"^(ng|ug|mg)/?(kg)[./]?(min|h)r?$", r"\1/\2/\3"),  # mcgkgmin
    (r"^(ng|ug|mg|ml)(min|h)r?$", r"\1/\2"),
    (r"units?|unit\(s\)", "u"),
    (r"^gm/", "g/"),
    (r"^(unk|unknown|n/a|na|none|null|-)$", ""),
)
_RATE = re.compile(r"(ng|ug|mg)(/kg)?/(min|h)")
_AMOUNT = r"(ng|ug|mg|g|gm|ml|cc|l|u|mu|iu|intu|mmol|meq|gtt|drops?)"
_OTHER_RATE = re.compile(rf"{_AMOUNT}(/kg)?/(min|h)")
_DOSE = re.compile(
    rf"{_AMOUNT}(/kg|/m2|/ml|/l|/dose)?|%|1|each|ea|appl|application|inh|neb"
    r"|(dose|vial|bag|syringe|syr|amp|ampule|ampoule|bottle|btl|tab|tablet|cap|capsule|spray|spry"
    r"|puff|supp|suppository|kit|pen)s?"
)


def unit_key(unit: str) -> str:
    """Return a unit without the differences of spelling, so that `µmol/L` is `umol/l`."""
    key = unit.lower().translate(str.maketrans("¹²³⁶⁹⁻", "12369-"))
    for pattern, respelt in _RESPELT:
        key = re.sub(pattern, respelt, key)
    return key


def conversion_factor(measure: Measure, key: str) -> float | None:
    """Return what turns a value in this unit into the measure's own, or None if nothing does."""
    return 1 if key == unit_key(measure.unit) else measure.others.get(key)


def infusion_rate(key: str) -> tuple[float, bool] | None:
    """Return the factor to µg a minute, and whether that is for each kg; None if it is no dose."""
    rate = _RATE.fullmatch(key)
    if not rate:
        return None
    mass, per_kg, period = rate.groups()
    micrograms = {"ng": 0.001, "ug": 1, "mg": 1000}[mass]
    minutes = 60 if period == "h" else 1
    return micrograms / minutes, bool(per_kg)


def is_other_rate(key: str) -> bool:
    """Say if it is a rate that gives no dose by weight, such as mL/h or units/min."""
    return bool(_OTHER_RATE.fullmatch(key))


def is_dose(key: str) -> bool:
    """Say if it is a unit of how much of a drug was given, and not of how fast."""
    return bool(_DOSE.fullmatch(key))
