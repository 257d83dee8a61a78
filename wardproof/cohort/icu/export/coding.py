"""Count a feed's codes, and decide what each stands for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wardproof.cohort.icu.readers.base import KEYS, Feed
from wardproof.cohort.icu.vocabulary.codes import ANY_BLOOD, GASES, STANDARD_CODES
from wardproof.cohort.icu.vocabulary.drug_names import drug_named
from wardproof.cohort.icu.vocabulary.measures import unit_key
from wardproof.cohort.icu.vocabulary.words import Words
from wardproof.schemas import concepts as c
from wardproof.schemas.errors import InputError
from wardproof.schemas.mapping import PRESSURES, TARGETS, ExportMapping, Target, target_of
from wardproof.schemas.variables import LABS
from wardproof.tables.database import Database
from wardproof.tables.large import refuse_bad_rows

MAX_KINDS = 500_000
KEY = f"hash({', '.join(KEYS)})"
_BY_NAME = {x.lower(): TARGETS[x] for x in (*c.MEASURES, *c.WORDED, PRESSURES)}
_NOT_BLOOD = re.compile(r"(?i)urin|csf|spinal|pleura|periton|ascit|stool|drain|fluid|dialysate")


class Kind(NamedTuple):
    """Rows that agree in all that says what they are. Its texts are the export's own."""

    key: int
    rows: int
    patients: int  # at least this many
    code: str
    name: str
    standard: str
    unit: str
    route: str
    specimen: str
    dropped: str


@dataclass(frozen=True)
class Coded:
    kind: Kind
    target: Target | None
    unit: str = ""  # as `unit_key` spells it
    route: str = ""
    arterial: bool | None = True  # for a gas, None if another row of its sample must say
    of_blood: bool = True


def census(db: Database, feed: Feed) -> list[Kind]:
    db.reading, keys = feed.table.place, ", ".join(KEYS)
    # Each patient sets one of 64 bits, which is cheap, and never counts too many.
    seen = "bit_count(bit_or(1::UBIGINT << (hash(coalesce(patient, '')) % 63)))"
    found = db.run(
        f"SELECT {KEY}, count(*), {seen}, {keys} FROM {feed.view} GROUP BY {keys} "
        f"ORDER BY count(*) DESC, {keys} LIMIT {MAX_KINDS + 1}"
    )
    refuse_bad_rows(db)
    if len(found) > MAX_KINDS:
        raise InputError(
            f"{feed.table.place} has over {MAX_KINDS:,} different codes. Check that the mapping's "
            "code, name and unit are not columns of ids or free text."
        )
    return [Kind(*row[:3], *((x or "").strip() for x in row[3:])) for row in found]


def code_feed(feed: Feed, kinds: Sequence[Kind], mapping: ExportMapping) -> Iterator[Coded]:
    words = Words(mapping.words)
    own = {x.strip().lower(): y for codes in (mapping.codes, feed.codes) for x, y in codes.items()}
    units = defaultdict[str, set[str]](set)
    for kind in kinds:
        units[kind.code] |= {_unit(kind.unit, words)} - {""}
    for kind in kinds:
        standard = next((x for x in _standards(feed, kind) if x in STANDARD_CODES), None)
        said = own.get(kind.code.lower()) or own.get(kind.name.lower())
        if feed.incumbent:
            target: Target | None = Target(c.SCORE + feed.incumbent)
        elif said:
            target = target_of(said, mapping.variables)
        else:
            target = STANDARD_CODES[standard] if standard else _by_name(feed, kind, words)
        if target and target.concept == c.VASOPRESSOR and feed.holds == "drug_orders":
            target = None  # an order does not say that it ran
        if not target:
            yield Coded(kind, None)
            continue
        elsewhere = next(iter(units[kind.code])) if len(units[kind.code]) == 1 else ""
        yield Coded(
            kind,
            target,
            _unit(kind.unit, words) or unit_key(target.unit) or elsewhere,
            _route(kind, words) if target.concept in (c.ANTIMICROBIAL, c.VASOPRESSOR) else "",
            _arterial(feed, kind, standard, words) if target.concept in GASES else True,
            target.concept not in (*LABS, "PaO2") or not _NOT_BLOOD.search(kind.specimen),
        )


def _unit(text: str, words: Words) -> str:
    return unit_key(words.sort("unit", text) or text)


def _standards(feed: Feed, kind: Kind) -> list[str]:
    """A code of MIMIC-IV's own is the last word on its rows."""
    given = [f"{x.lower()}:{y}" for x, y in re.findall(r"(\w+):(\S+)", kind.standard)]
    if mimic := [x for x in given if x.startswith("mimic:")]:
        return mimic
    given.append(f"{'icd' if feed.holds == 'diagnoses' else 'loinc'}:{kind.code.upper()}")
    return [x.replace(".", "") for x in given]


def _by_name(feed: Feed, kind: Kind, words: Words) -> Target | None:
    text = kind.name or kind.code
    if feed.holds == "cultures":
        return Target(c.CULTURE, words.sort("culture", text) or "other") if text else None
    if feed.holds in ("drugs", "drug_orders"):
        return drug_named(kind.name) or drug_named(kind.code)
    if feed.holds == "diagnoses" or "mimic:" in kind.standard:
        return None
    if re.search(r"(?i)\bcultures?\b", text):
        return Target(c.CULTURE, words.sort("culture", text) or "other")
    return None if kind.name else _BY_NAME.get(kind.code.lower())


def _route(kind: Kind, words: Words) -> str:
    """A cream is for the skin whatever its route. With no route, the name may give one."""
    named = words.sort("route", f"{kind.name} {kind.code}")
    if named == "eye, ear or skin" or not kind.route:
        return named or "unknown"
    return words.sort("route", kind.route) or "unknown"


def _arterial(feed: Feed, kind: Kind, standard: str | None, words: Words) -> bool | None:
    sample = words.sort("specimen", kind.specimen)
    if sample in ("arterial", "venous"):
        return sample == "arterial"
    if standard in ANY_BLOOD:
        return None
    named = words.sort("specimen", f"{kind.name} {kind.code}")
    if named == "venous":
        return False
    return True if standard or named == "arterial" or "specimen" not in feed.given else None
