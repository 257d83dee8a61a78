"""Count a feed's codes, and decide what each stands for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from wardproof.cohort.ehr.etl.questions import CODE, Question
from wardproof.cohort.ehr.readers.base import KEYS, Feed
from wardproof.cohort.ehr.reasons import Reason
from wardproof.cohort.ehr.vocabulary.codes import ANY_BLOOD, GASES, STANDARD_CODES
from wardproof.cohort.ehr.vocabulary.drug_names import drug_mentioned, drug_named, is_no_treatment
from wardproof.cohort.ehr.vocabulary.entries.bedside import VESSELS_IN_A_NAME
from wardproof.cohort.ehr.vocabulary.entries.drugs import ROUTES_IN_A_NAME
from wardproof.cohort.ehr.vocabulary.fluid_names import fluid_named
from wardproof.cohort.ehr.vocabulary.measures import unit_key
from wardproof.cohort.ehr.vocabulary.words import Words, named_in, words_in
from wardproof.files.duckdb import Database
from wardproof.files.tables.delimited import MISSING
from wardproof.schemas.ehr import concepts as c
from wardproof.schemas.ehr.mapping import (
    IGNORE,
    PRESSURES,
    TARGETS,
    ExportMapping,
    Target,
    folded,
    target_of,
)
from wardproof.schemas.ehr.variables import LABS
from wardproof.schemas.errors import InputError

MAX_KINDS = 500_000
KEY = f"hash({', '.join(KEYS)})"
_BY_NAME = {x.lower(): TARGETS[x] for x in (*c.MEASURES, *c.WORDED, PRESSURES)}
DRAINED = ("Urine", "Irrigant")  # volumes, of which two at one time add up
INTAKE_AND_OUTPUT = (*DRAINED, c.FLUID)
_CULTURE_WORDS = {"culture", "cultures"}
_ANY_CULTURE = {*_CULTURE_WORDS, "bacterial", "routine", "aerobic", "anaerobic", "and"}

_BARE_NAME = "a variable's name that the mapping does not list, and no unit bears out"
UNKNOWN_CULTURE = "not a known kind of culture"
UNCLEAR_CANCELLATION = (
    "it may cancel its order's last dose or rate (`withdrawn`), or only its own row (`not given`)"
)
_DOUBTFUL_DRUG = "a name that may or may not be a dose of an antimicrobial or a vasopressor"
_NO_TREATMENT = "a drug's name, but no treatment with it, so it is left out"
_DRUG_ELSEWHERE = "a drug's name, but doses are not read from this table"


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
    action: str
    status: str
    dropped: str


@dataclass(frozen=True)
class Coded:
    kind: Kind
    target: Target | None
    unit: str = ""  # as `unit_key` spells it
    route: str = ""
    specimen: str = ""
    status: str = ""
    action: str | None = "given"  # None if its word is not known
    arterial: bool | None = True  # for a gas, None if another row of its sample must say
    no_kind: bool = False  # a culture of no kind that is known
    questions: tuple[Question, ...] = ()
    unread: Reason | None = None  # why it is dropped, while its code is in question


def census(db: Database, feed: Feed) -> list[Kind]:
    db.reading, keys = feed.table.place, ", ".join(KEYS)
    # Each patient sets one of 64 bits, which is cheap, and never counts too many.
    seen = "bit_count(bit_or(1::UBIGINT << (hash(coalesce(patient, '')) % 63)))"
    found = db.run(
        f"SELECT {KEY}, count(*), {seen}, {keys} FROM {feed.view} GROUP BY {keys} "
        f"ORDER BY count(*) DESC, {keys} LIMIT {MAX_KINDS + 1}"
    )
    if len(found) > MAX_KINDS:
        raise InputError(
            f"{feed.table.place} has over {MAX_KINDS:,} different codes. Check that the mapping's "
            "code, name and unit are not columns of ids or free text."
        )
    return [
        Kind(*row[:3], *(_tidy(x, name) for x, name in zip(row[3:], KEYS, strict=True)))
        for row in found
    ]


def _tidy(cell: str | None, field: str) -> str:
    """NA is no missing code, for it is sodium."""
    text = (cell or "").strip()
    return "" if text in MISSING and field not in ("code", "name") else text


def code_feed(feed: Feed, kinds: Sequence[Kind], mapping: ExportMapping) -> Iterator[Coded]:
    words = Words(mapping.words)
    listed = {folded(x): y for codes in (mapping.codes, feed.codes) for x, y in codes.items()}
    doubtful = _doubtful_names(feed, kinds, listed, mapping)
    for kind in kinds:
        standard = next((x for x in _standards(feed, kind) if x in STANDARD_CODES), None)
        if feed.incumbent:
            coded = Coded(kind, Target(c.SCORE + feed.incumbent))
        elif said := listed.get(folded(kind.code)) or listed.get(folded(kind.name)):
            coded = Coded(kind, target_of(said, mapping.variables))
        elif standard:
            coded = Coded(kind, STANDARD_CODES[standard])
        else:
            coded = _by_name(feed, kind, words, doubtful)
        if coded.target:
            coded = _with_words(feed, coded, standard, words)
        if kind.dropped == Reason.UNCLEAR_CANCELLATION:
            coded = _unclear_cancellation(coded, words)
        yield coded


def _unclear_cancellation(coded: Coded, words: Words) -> Coded:
    """Ask what the row cancels, if its drug is one that is read."""
    kind = coded.kind
    if not coded.target or coded.target.concept == IGNORE:
        return replace(coded, kind=kind._replace(dropped=""))
    field = "action" if words.meaning("action", kind.action) == "withdrawn" else "status"
    question = Question(field, getattr(kind, field), UNCLEAR_CANCELLATION)
    return replace(coded, questions=(question,), unread=Reason.UNCLEAR_CANCELLATION)


def _doubtful_names(
    feed: Feed, kinds: Sequence[Kind], listed: Mapping[str, str], mapping: ExportMapping
) -> Sequence[str]:
    """Return the variables whose bare name, with no unit, is not enough in this table.

    In a table of intake and output, Platelets is a transfusion. Codes at the top of the mapping
    cast that doubt only on a table that has volumes among them, or no column of units.
    """
    if feed.codes:
        return c.MEASURES
    said = {listed.get(folded(x.code)) or listed.get(folded(x.name)) for x in kinds}
    concepts = {target_of(x, mapping.variables).concept for x in said if x}
    volumes = concepts.intersection(INTAKE_AND_OUTPUT)
    return LABS if volumes or (concepts and "unit" not in feed.given) else ()


def _standards(feed: Feed, kind: Kind) -> list[str]:
    """List a row's standard codes. A code of MIMIC-IV's own is the last word on its rows."""
    given = [f"{x.lower()}:{y}" for x, y in re.findall(r"(\w+):(\S+)", kind.standard)]
    if mimic := [x for x in given if x.startswith("mimic:")]:
        return mimic
    given.append(f"{'icd' if feed.holds == 'diagnoses' else 'loinc'}:{kind.code.upper()}")
    return [x.replace(".", "") for x in given]


def _by_name(feed: Feed, kind: Kind, words: Words, doubtful: Sequence[str]) -> Coded:
    """Code a row that neither the mapping nor a standard lists."""
    text = kind.name or kind.code
    if feed.holds == "diagnoses" or not text:
        return Coded(kind, None)
    if feed.holds in ("drugs", "drug_orders"):
        return _drug(feed, kind)
    mimic_item = "mimic:" in kind.standard
    if feed.holds == "cultures" or (not mimic_item and _CULTURE_WORDS & set(words_in(text))):
        return _culture(feed, kind, words)
    if not (kind.name or kind.standard) and (target := _BY_NAME.get(kind.code.lower())):
        if target.concept in doubtful and not kind.unit:
            return _unread(kind, Question(CODE, text, _BARE_NAME, feed.local), Reason.UNMAPPED)
        return Coded(kind, target)
    may_be_given = feed.local or "volume" in feed.given
    if may_be_given and drug_mentioned(text) and not is_no_treatment(text):
        return _unread(kind, Question(CODE, text, _DRUG_ELSEWHERE, False), Reason.UNMAPPED)
    return Coded(kind, None)


def _drug(feed: Feed, kind: Kind) -> Coded:
    """The name is the last word, if it mentions a drug. Otherwise the code may name one."""
    text = next((x for x in (kind.name, kind.code) if drug_mentioned(x)), None)
    if text is None:
        given = feed.holds == "drugs" and "mimic:" not in kind.standard
        return Coded(kind, fluid_named(kind.name or kind.code) if given else None)
    if drug := drug_named(text):
        return Coded(kind, drug)
    if is_no_treatment(text):
        return _unread(kind, Question(CODE, text, _NO_TREATMENT, False), Reason.NO_TREATMENT)
    return _unread(kind, Question(CODE, text, _DOUBTFUL_DRUG, feed.local), Reason.DOUBTFUL_DRUG)


def _culture(feed: Feed, kind: Kind, words: Words) -> Coded:
    if found := words.meaning("culture", kind.name) or words.meaning("culture", kind.code):
        return Coded(kind, Target(c.CULTURE, found))
    says_only_culture = set(words_in(kind.name or kind.code)) <= _ANY_CULTURE
    if says_only_culture and (found := _cultured(kind.specimen, words)):
        return Coded(kind, Target(c.CULTURE, found))
    question = Question(CODE, kind.name or kind.code, UNKNOWN_CULTURE, feed.local)
    if feed.holds == "cultures" and not feed.local:  # the format says that it is a culture
        return Coded(kind, Target(c.CULTURE, "other"), no_kind=True, questions=(question,))
    return _unread(kind, question, Reason.UNMAPPED)


def _cultured(specimen: str, words: Words) -> str | None:
    from_a_vessel = words.meaning_of_coded("specimen", specimen) in ("arterial", "venous")
    return "blood" if from_a_vessel else words.meaning("culture", specimen)


def _unread(kind: Kind, question: Question, reason: Reason) -> Coded:
    return Coded(kind, Target(IGNORE), questions=(question,), unread=reason)


def _with_words(feed: Feed, coded: Coded, standard: str | None, words: Words) -> Coded:
    """Look up those of the row's words that matter to what it stands for."""
    assert coded.target
    kind, concept = coded.kind, coded.target.concept
    fields = ["status"] if concept != IGNORE else []
    if concept in (c.ANTIMICROBIAL, c.VASOPRESSOR, c.FLUID):
        fields += ["action", "route"]
    elif concept in (*LABS, "PaO2", "eGFR"):
        fields += ["specimen"]
    look_up = words.meaning if feed.local else words.meaning_of_coded
    meanings = {x: look_up(x, text) for x in fields if (text := getattr(kind, x))}
    unknown = [
        Question(x, getattr(kind, x), refuses=feed.local) for x in meanings if not meanings[x]
    ]
    action, status = meanings.get("action", "given"), meanings.get("status") or ""
    if action == "withdrawn" or status == "not given":
        action, status = "not given", ""
    coded = replace(
        coded,
        unit=unit_key(words.mapped("unit", kind.unit) or kind.unit) or unit_key(coded.target.unit),
        action=action,
        status=status,
        specimen=meanings.get("specimen") or "",
        questions=(*coded.questions, *unknown),
    )
    if "route" in fields:
        coded = replace(coded, route=_route(kind, meanings.get("route")))
    if concept in GASES:
        coded = replace(coded, arterial=_arterial(feed, coded, standard))
    return coded


def _route(kind: Kind, charted: str | None) -> str:
    """Choose between the charted route and the name's. A cream is for the skin unless injected."""
    named = named_in(f"{kind.name} {kind.code}", ROUTES_IN_A_NAME)
    if charted in ("intravenous", "intramuscular"):
        return charted
    if c.SURFACE in named:
        return c.SURFACE
    if kind.route:
        return charted or "unknown"
    if "other" in named and "intravenous" not in named:  # as in "oral inhalation"
        return "other"
    return named.pop() if len(named) == 1 else "unknown"


def _arterial(feed: Feed, coded: Coded, standard: str | None) -> bool | None:
    kind = coded.kind
    if coded.specimen in ("arterial", "venous"):
        return coded.specimen == "arterial"
    if standard in ANY_BLOOD:
        return None
    named = named_in(f"{kind.name} {kind.code}", VESSELS_IN_A_NAME)
    if "venous" in named:
        return False
    if kind.specimen and not coded.specimen and not standard:  # its specimen is not known
        return None
    return True if standard or named or "specimen" not in feed.given else None
