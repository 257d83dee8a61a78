"""How the values of each kind of row are read, converted and judged."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import NamedTuple

from wardproof.cohort.icu.export.coding import Coded
from wardproof.cohort.icu.readers.base import Feed
from wardproof.cohort.icu.reasons import Reason
from wardproof.cohort.icu.vocabulary import measures
from wardproof.cohort.icu.vocabulary.measures import MEASURES, Measure
from wardproof.schemas import concepts as c
from wardproof.schemas.events import Flag
from wardproof.schemas.mapping import IGNORE, PRESSURES, ExportMapping


class Conversion(NamedTuple):
    """A row of the table that a feed is joined to. A `fault` in the unit needs a number."""

    key: int
    concept: str
    # number, celsius, fahrenheit, fio2, gcs, rate, amount, stop, volume, flow, word, score or none
    reading: str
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


def conversions(coded: Coded, feed: Feed, mapping: ExportMapping) -> Iterator[Conversion]:
    assert coded.target
    concept, detail, _ = coded.target
    route = "unknown" if coded.route is None else coded.route
    own = Conversion(coded.kind.key, concept, "none", detail, route)
    unknown = [x for x in ("action", "route", "specimen") if getattr(coded, x) is None]
    if dropped := _dropped(coded, feed):
        yield own._replace(dropped=dropped)
    elif unknown and feed.local:
        yield own._replace(
            fault=f"{unknown[0]}: a word that is not known. Say what it means in the mapping, "
            f"under `words: {unknown[0]}`; `mapping draft` lists them"
        )
    elif concept == PRESSURES:
        for part, name in enumerate(("SBP", "DBP"), 1):
            yield _measured(own._replace(concept=name, part=part), MEASURES[name], coded.unit)
    elif measure := measures_of(mapping).get(concept):
        yield _measured(own._replace(arterial=coded.arterial), measure, coded.unit)
    elif concept == c.VASOPRESSOR:
        yield (
            own._replace(reading="stop") if coded.action == "stopped" else _infused(own, coded.unit)
        )
    elif concept == c.FLUID:
        yield _poured(own, coded)
    elif concept.startswith(c.SCORE):
        low, high = mapping.incumbents[concept.removeprefix(c.SCORE)].scale or (0, 1)
        yield own._replace(reading="score", low=low, high=high)
    else:
        flags = Flag.ORDER * (feed.holds == "drug_orders") + Flag.NO_KIND * coded.guessed
        flags += Flag.NO_ROUTE * (route == "unknown")
        yield own._replace(reading="word" if concept in c.WORDED else "none", flags=flags)


def _dropped(coded: Coded, feed: Feed) -> str | None:
    assert coded.target
    concept = coded.target.concept
    counts = feed.holds != "drug_orders" or (feed.orders_stand_in and concept == c.VASOPRESSOR)
    infused = coded.route in ("intravenous", "unknown", None) and counts
    tests = {
        Reason.LEFT_OUT: IGNORE in (concept, coded.unit),
        Reason.WITHDRAWN: coded.action == "not given"
        or (coded.action == "stopped" and concept == c.ANTIMICROBIAL),
        Reason.NOT_BLOOD: coded.specimen == "not blood",
        Reason.VENOUS: coded.arterial is False,
        Reason.NO_INFUSION: concept == c.VASOPRESSOR and not infused,
        Reason.NO_FLUID: concept == c.FLUID and not infused,
    }
    return coded.kind.dropped or next((reason for reason, met in tests.items() if met), None)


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
            fault=f"unit: {name} has no unit, and hospitals differ in it. Give the unit in the "
            f"mapping, as in `{name} in {measure.unit}`"
        )
    if not unit:
        unitless = measure.unit in ("score", "pH", "fraction")
        return own._replace(flags=0 if unitless else Flag.NO_UNIT)
    if (factor := measures.factor(measure, unit)) is None:
        return own._replace(
            fault=f"unit: one that cannot be converted to {name}'s {measure.unit}. Say what it "
            "means in the mapping under `words: unit`, or `ignore` there to drop such rows"
        )
    return own._replace(factor=factor)


def _poured(own: Conversion, coded: Coded) -> Conversion:
    """No label needs fluids, so a unit that is no volume drops the row and is no fault."""
    if coded.action == "stopped":
        return own._replace(reading="stop", flags=Flag.FLOW)
    if flow := measures.FLOWS.get(coded.unit):
        return own._replace(reading="flow", factor=flow, flags=Flag.FLOW)
    return own._replace(reading="volume", factor=measures.VOLUMES.get(coded.unit))


def _infused(own: Conversion, unit: str) -> Conversion:
    """A rate in mL or units still shows that the drug ran. An amount does if it took time."""
    if rate := measures.infusion_rate(unit):
        return own._replace(reading="rate", factor=rate[0], per_kg=rate[1])
    if unit.endswith(("/h", "/min")):
        return own._replace(reading="rate", factor=None)
    fault = f"unit: the rate has none. Give it in the mapping, as in `{own.detail} in mcg/kg/min`"
    return own._replace(reading="amount", factor=None, fault=None if unit else fault)
