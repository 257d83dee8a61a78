"""How the values of each kind of row are read, converted and judged."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import NamedTuple

from wardproof.cohort.icu.export.coding import Coded
from wardproof.cohort.icu.reasons import Reason
from wardproof.cohort.icu.vocabulary import measures
from wardproof.cohort.icu.vocabulary.measures import MEASURES, Measure
from wardproof.schemas import concepts as c
from wardproof.schemas.events import Flag
from wardproof.schemas.mapping import IGNORE, PRESSURES, ExportMapping


class Conversion(NamedTuple):
    """A row of the table that a feed is joined to. `fault` applies to a row that has a number."""

    key: int
    concept: str
    reading: str  # number, celsius, fahrenheit, fio2, gcs, rate, amount, word, score or none
    detail: str = ""
    route: str = ""
    part: int = 0  # of a cell such as 120/80
    factor: float | None = 1
    per_kg: bool = True
    low: float = -inf
    high: float = inf
    flags: int = 0
    arterial: bool | None = True
    dropped: str | None = None
    fault: str | None = None


COLUMNS = dict.fromkeys(Conversion._fields, "string") | {"key": "uint64", "part": "int8"}
COLUMNS |= dict.fromkeys(("factor", "low", "high"), "double")
COLUMNS |= {"per_kg": "bool", "arterial": "bool", "flags": "int32"}


def measures_of(mapping: ExportMapping) -> Mapping[str, Measure]:
    return {x: Measure(unit, -inf, inf) for x, unit in mapping.variables.items()} | MEASURES


def conversions(coded: Coded, mapping: ExportMapping, *, ordered: bool) -> Iterator[Conversion]:
    assert coded.target
    concept, detail, _ = coded.target
    own = Conversion(coded.kind.key, concept, "none", detail, coded.route)
    if dropped := _dropped(coded):
        yield own._replace(dropped=dropped)
    elif concept == PRESSURES:
        for part, name in enumerate(("SBP", "DBP"), 1):
            yield _measured(own._replace(concept=name, part=part), MEASURES[name], coded.unit)
    elif measure := measures_of(mapping).get(concept):
        yield _measured(own._replace(arterial=coded.arterial), measure, coded.unit)
    elif concept == c.VASOPRESSOR:
        yield _infused(own, coded.unit)
    elif concept.startswith(c.SCORE):
        low, high = mapping.incumbents[concept.removeprefix(c.SCORE)].scale or (0, 1)
        yield own._replace(reading="score", low=low, high=high)
    else:
        reading = "word" if concept in c.WORDED else "none"
        yield own._replace(reading=reading, flags=Flag.ORDER * ordered)


def _dropped(coded: Coded) -> str | None:
    assert coded.target
    if coded.kind.dropped:
        return coded.kind.dropped
    if IGNORE in (coded.target.concept, coded.unit):
        return Reason.LEFT_OUT
    if coded.arterial is False:
        return Reason.VENOUS
    if coded.target.concept == c.VASOPRESSOR and coded.route not in ("intravenous", "unknown"):
        return Reason.NO_INFUSION
    return None if coded.of_blood else Reason.NOT_BLOOD


def _measured(own: Conversion, measure: Measure, unit: str) -> Conversion:
    name = own.concept
    reading = {"FiO2": "fio2", "Temp": "fahrenheit" if unit == measures.FAHRENHEIT else "celsius"}
    own = own._replace(
        reading="gcs" if name.startswith("GCS") else reading.get(name, "number"),
        low=measure.low,
        high=measure.high,
    )
    if not unit and measure.needs_unit:
        return own._replace(
            fault=f"{name} has no unit, and hospitals differ in it. Give the unit in the "
            f"mapping, as in `{name} in {measure.unit}`"
        )
    if not unit:
        unitless = measure.unit in ("score", "pH", "fraction")
        return own._replace(flags=0 if unitless else Flag.NO_UNIT)
    if (factor := measures.factor(measure, unit)) is None:
        return own._replace(
            fault=f"a unit that cannot be converted to {name}'s {measure.unit}. Say what it means "
            "in the mapping under `words: unit`, or `ignore` there to drop such rows"
        )
    return own._replace(factor=factor)


def _infused(own: Conversion, unit: str) -> Conversion:
    """A rate in mL or units still shows that the drug ran. An amount does if it took time."""
    if rate := measures.infusion_rate(unit):
        return own._replace(reading="rate", factor=rate[0], per_kg=rate[1])
    if unit.endswith(("/h", "/min")):
        return own._replace(reading="rate", factor=None)
    fault = f"a rate with no unit. Give it in the mapping, as in `{own.detail} in mcg/kg/min`"
    return own._replace(reading="amount", factor=None, fault=None if unit else fault)
