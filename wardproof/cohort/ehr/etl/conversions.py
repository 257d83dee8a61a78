"""How the values of each kind of row are read, converted and judged."""

import zlib
from collections.abc import Iterator, Mapping
from math import inf
from typing import NamedTuple

from wardproof.cohort.ehr.etl.code_mapping import Coded
from wardproof.cohort.ehr.etl.questions import Question
from wardproof.cohort.ehr.readers.base import Feed
from wardproof.cohort.ehr.reasons import Reason
from wardproof.cohort.ehr.vocabulary import measures
from wardproof.cohort.ehr.vocabulary.measures import MEASURES, Measure
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.events import Flag
from wardproof.schemas.ehr.mapping import IGNORE, PRESSURES, ExportMapping, folded

RATES = "mcg/kg/min, mcg/min, mL/h or another"
_ENDINGS = ("stopped", "finished")


class Conversion(NamedTuple):
    """A row of the table that a feed is joined to.

    A question about the unit is asked only of a row that has a number other than 0.
    """

    key: int
    concept: str
    # number, celsius, fahrenheit, fio2, gcs, rate, amount, volume, flow, word, score or none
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
    stops: bool = False  # it ends an infusion
    starts: bool = False
    written: str = ""  # its unit as written, which a cell may repeat after its number
    status: str = ""
    test: int = 0  # the same for rows of one code and specimen, whatever their unit or status
    unit_question: Question | None = None
    questions: tuple[Question, ...] = ()


# The questions are in that table only as whether there are any.
COLUMNS = dict.fromkeys(Conversion._fields, "string") | {"key": "uint64", "part": "int8"}
COLUMNS |= dict.fromkeys(("factor", "low", "high"), "double") | {"flags": "int32", "test": "uint32"}
COLUMNS |= dict.fromkeys(
    ("per_kg", "arterial", "stops", "starts", "unit_question", "questions"), "bool"
)


def as_row(rule: Conversion) -> tuple[object, ...]:
    *plain, unit_question, questions = rule
    return (*plain, bool(unit_question), bool(questions))


def measures_of(mapping: ExportMapping) -> Mapping[str, Measure]:
    return {x: Measure(unit, -inf, inf) for x, unit in mapping.variables.items()} | MEASURES


def conversions(coded: Coded, feed: Feed, mapping: ExportMapping) -> Iterator[Conversion]:
    assert coded.target
    kind, (concept, detail, _) = coded.kind, coded.target
    vessel = coded.specimen if coded.specimen in ("arterial", "venous") else ""
    test = zlib.crc32(f"{folded(kind.code)}|{kind.name}|{vessel}|{detail}".encode())
    own = Conversion(kind.key, concept, "none", detail, coded.route, status=coded.status, test=test)
    if dropped := _dropped(coded, feed):
        asked = coded.questions if dropped in (coded.unread, Reason.NO_WORD) else ()
        own = own._replace(dropped=dropped, questions=asked)
        if coded.status == "withdrawn" and concept in MEASURES:  # its value says which it withdraws
            own = _measured(own, MEASURES[concept], coded)._replace(unit_question=None)
        yield own
        return
    own = own._replace(
        questions=coded.questions,
        starts=coded.action == "started",
        written=_written_unit(coded).lower(),
    )
    if concept == PRESSURES:
        yield _measured(own._replace(concept="SBP", part=1), MEASURES["SBP"], coded)
        second = _measured(own._replace(concept="DBP", part=2), MEASURES["DBP"], coded)
        yield second._replace(unit_question=None, questions=())
    elif measure := measures_of(mapping).get(concept):
        yield _measured(own._replace(arterial=coded.arterial), measure, coded)
    elif concept == c.VASOPRESSOR:
        yield _infused(own._replace(stops=coded.action in _ENDINGS), coded)
    elif concept == c.FLUID:
        yield _poured(own._replace(stops=coded.action in _ENDINGS), coded, feed)
    elif concept.startswith(c.SCORE):
        low, high = mapping.incumbents[concept.removeprefix(c.SCORE)].scale or (0, 1)
        yield own._replace(reading="score", low=low, high=high)
    else:
        flags = Flag.ORDER * (feed.holds == "drug_orders") + Flag.NO_KIND * coded.no_kind
        flags += Flag.NO_ROUTE * (coded.route == "unknown")
        yield own._replace(reading="word" if concept in c.WORDED else "none", flags=flags)


def _dropped(coded: Coded, feed: Feed) -> str | None:
    assert coded.target
    concept = coded.target.concept
    counts = feed.holds != "drug_orders" or (feed.orders_stand_in and concept == c.VASOPRESSOR)
    infused = coded.route in ("intravenous", "unknown") and counts
    tests = {
        Reason.LEFT_OUT: IGNORE in (concept, coded.unit),
        Reason.WITHDRAWN: coded.action == "not given"
        or coded.status == "withdrawn"
        or (coded.action == "stopped" and concept == c.ANTIMICROBIAL),
        Reason.NOT_BLOOD: coded.specimen == "not blood",
        Reason.VENOUS: coded.arterial is False,
        Reason.NO_INFUSION: concept == c.VASOPRESSOR and not infused,
        Reason.NO_FLUID: concept == c.FLUID and not infused,
        Reason.NO_WORD: coded.action is None and not feed.local,
    }
    found = next((reason for reason, met in tests.items() if met), None)
    return coded.kind.dropped or coded.unread or found


def _measured(own: Conversion, measure: Measure, coded: Coded) -> Conversion:
    name, unit = own.concept, coded.unit
    reading = {"FiO2": "fio2", "Temp": "fahrenheit" if unit == measures.FAHRENHEIT else "celsius"}
    own = own._replace(
        reading="gcs" if name in ("GCS", *c.GCS_PARTS) else reading.get(name, "number"),
        low=measure.low,
        high=measure.high,
    )
    if not unit and measure.needs_unit:
        return _asking_for_unit(own, name, f"`{name} in {measure.unit}`")
    if not unit:
        unitless = measure.unit in ("score", "pH", "fraction")
        return own._replace(flags=0 if unitless else Flag.NO_UNIT)
    if (factor := measures.factor(measure, unit)) is None:
        problem = f"one that cannot be converted to {name}'s {measure.unit}"
        return own._replace(unit_question=Question("unit", _written_unit(coded), problem))
    return own._replace(factor=factor)


def _poured(own: Conversion, coded: Coded, feed: Feed) -> Conversion:
    """Read a fluid. No label needs one, so a known unit that is no volume only drops its row."""
    unit = coded.unit
    if flow := measures.FLOWS.get(unit):
        return own._replace(reading="flow", factor=flow, flags=Flag.FLOW)
    if unit and not (measures.is_dose(unit) or measures.is_other_rate(unit)):
        problem = "not a known unit of volume or flow"
        own = own._replace(
            unit_question=Question("unit", _written_unit(coded), problem, feed.local)
        )
    flags = Flag.FLOW if own.stops else 0
    return own._replace(reading="volume", factor=measures.VOLUMES.get(unit), flags=flags)


def _infused(own: Conversion, coded: Coded) -> Conversion:
    """Read a vasopressor. A rate in mL still shows that it ran. An amount does if it took time."""
    unit = coded.unit
    if rate := measures.infusion_rate(unit):
        return own._replace(reading="rate", factor=rate[0], per_kg=rate[1])
    if measures.is_other_rate(unit):
        return own._replace(reading="rate", factor=None)
    own = own._replace(reading="amount", factor=None)
    if not unit:
        return _asking_for_unit(own, own.detail, f"`{own.detail} in UNIT`, with {RATES}")
    if measures.is_dose(unit):
        return own
    problem = "not a known unit of a vasopressor's rate or dose"
    return own._replace(unit_question=Question("unit", _written_unit(coded), problem))


def _asking_for_unit(own: Conversion, name: str, example: str) -> Conversion:
    problem = (
        f"{name} has no unit, and hospitals differ in it. Give the export's in the mapping, as in "
        f"{example}"
    )
    return own._replace(unit_question=Question("unit", "", problem))


def _written_unit(coded: Coded) -> str:
    assert coded.target
    return coded.kind.unit or coded.target.unit
