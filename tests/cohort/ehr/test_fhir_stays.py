"""Which of a FHIR export's Encounters and locations are ICU stays, and whose they are."""

import pytest

from tests.cohort.ehr.fhir_exports import (
    SNOMED,
    assumed,
    coded,
    encounter,
    imported,
    in_icu,
    patient,
    period,
    resource,
    spell,
    stays_of,
    to,
    when,
)
from tests.exports import charted, place_of
from wardproof.schemas.errors import InputError

HSLOC = "https://www.cdc.gov/nhsn/cdaportal/terminology/codesystem/hsloc.html"
ROLE = "http://terminology.hl7.org/CodeSystem/v3-RoleCode"
NUBC = "https://www.nubc.org/CodeSystem/PatDischargeStatus"
CRITICAL = {"text": "Critical Care Medicine"}
ADMITTED_TO_ICU = [coded(SNOMED, "305351004")]
TWO_CODINGS = {"coding": [{"system": "urn:oid:1.2", "code": "17"}, {"system": ROLE, "code": "ICU"}]}


def location(id, name, *types, **more):
    return resource("Location", id=id, name=name, type=list(types) or None, **more)


LOCATIONS = [
    location("hsloc", "4 West", coded(HSLOC, "1027-2"), identifier=[{"system": "s", "value": "4"}]),
    location("oid", "5 West", coded("urn:oid:2.16.840.1.113883.6.259", "1032-2")),
    location("second", "6 West", TWO_CODINGS),
    location("local", "7 West", coded("urn:oid:1.2", "1027-2")),
    location("newborn", "8 West", coded(ROLE, "PEDNICU")),
    location("mapped", "9 West", coded(ROLE, "ICU")),
    location("bay", "Bay 1", partOf=to("Location/hsloc")),
    location("room", "Room 2", partOf=to("Location/bay")),
    location("bed", "Bed 3", partOf=to("Location/room")),
    location("wing", "Critical Care"),
    location("ward", "3 North", physicalType=coded("", "wa"), partOf=to("Location/wing")),
    location("loop", "Loop", partOf=to("Location/loop")),
]


def at(place):
    return {"location": [spell(to(place), 10, 30)]}


def part(name, of, hours, **more):
    return {"id": name, "partOf": to(f"Encounter/{of}"), "period": period(*hours)} | more


# Each patient's Encounters, and the stays that they give.
CASES = {
    "hsloc": ([at("Location/hsloc")], [(20, "MICU")]),
    "oid": ([at("Location/oid")], [(20, "cardiac")]),
    "second-coding": ([at("Location/second")], [(20, "other ICU")]),
    "local-code": ([at("Location/local")], []),
    "newborn": ([at("Location/newborn")], []),
    "mapping-first": ([at("Location/mapped")], []),
    "bed": ([at("Location/bed")], [(20, "MICU")]),
    "loop": ([at("Location/loop")], []),
    "conditional": ([at("Location?identifier=s|4")], [(20, "MICU")]),
    "contained": ([at("#hsloc") | {"contained": [location("hsloc", "SICU")]}], [(20, "SICU")]),
    "oracle-dated": ([{"location": [spell("General, GH, SICU, 1, A", 10, 30)]}], [(20, "SICU")]),
    "oracle": ([{"location": [spell("General, GH, MICU, 1, A")], "serviceType": CRITICAL}], []),
    "undated-bed": ([{"location": [spell("MICU", 10, 30), spell("MICU")]}], [(20, "MICU")]),
    "reserved": ([{"location": [spell("MICU", 10, 30, status="reserved")]}], []),
    "clinic": ([at("Location/hsloc") | {"class": {"code": "AMB"}, "type": [CRITICAL]}], []),
    "epic-clinic": (
        [at("Location/hsloc") | {"class": {"code": "5", "display": "Appointment"}}],
        [],
    ),
    "by-emergency": ([at("Location/hsloc") | {"class": {"code": "EMER"}}], [(20, "MICU")]),
    "in-error": ([at("Location/hsloc") | {"status": "entered-in-error"}], []),
    "typed": ([{"type": ADMITTED_TO_ICU, "location": [spell("General")]}], [(240, "other ICU")]),
    "typed-cardiac": ([{"type": [coded(SNOMED, "309907008")]}], [(240, "cardiac")]),
    "service": ([{"serviceType": CRITICAL}], [(240, "other ICU")]),
    "service-on-a-ward": ([at("Location/local") | {"serviceType": CRITICAL}], []),
    "trauma-service": ([{"serviceType": {"text": "Trauma"}}], []),
    "neuro-ward": ([{"location": [spell("Neuro", 10, 30)]}], []),
    "ward-in-a-wing": ([at("Location/ward")], []),
    "not-intensive": ([{"type": [{"text": "Non-intensive care"}]}], []),
    "part": ([{}, part("p", "e-part", (10, 30), location=[spell("SICU")])], [(20, "SICU")]),
    "deep": (
        [{}, part("d1", "e-deep", (5, 99)), part("d2", "d1", (10, 30), type=ADMITTED_TO_ICU)],
        [(20, "other ICU")],
    ),
    "part-and-spell": (
        [
            {"location": [spell("MICU", 9, 31), spell("SICU", 100, 130)]},
            part("s", "e-part-and-spell", (10, 30), serviceType=CRITICAL),
        ],
        [(20, "other ICU"), (30, "SICU")],
    ),
    "parts-of-each-other": (
        [part("x", "y", (0, 99)), part("y", "x", (10, 30), type=ADMITTED_TO_ICU)],
        [(20, "other ICU")],
    ),
}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    visits = [
        encounter(who, **elements)
        for who, (encounters, _) in CASES.items()
        for elements in encounters
    ]
    resources = [*LOCATIONS, *map(patient, CASES), *visits]
    words = {"care_unit": {"9 West": "not ICU"}}
    return imported(tmp_path_factory.mktemp("stays"), resources, words=words)


@pytest.mark.parametrize("who", CASES)
def test_an_icu_stay_is_a_dated_time_in_a_place_known_to_be_an_icu(cohort, who):
    assert stays_of(cohort, who) == CASES[who][1]


def test_a_stay_s_admission_is_the_outermost_encounter(cohort):
    assert charted(cohort, "deep", "HospAdmTime")[1] == -10


def test_what_is_left_out_or_assumed_is_counted(cohort):
    remarks = ("has no dates", "Outpatient visits", "entered in error", "their service")
    assert [assumed(cohort, remark) for remark in remarks] == [1, 2, 1, 1]


@pytest.mark.parametrize("unit", ["MICU", "NU05"])
def test_an_export_with_only_last_locations_is_refused(tmp_path, unit):
    admission = encounter("a", spell(f"General, GH, {unit}, 1, A", status="completed"))
    with pytest.raises(InputError, match="cannot date ICU stays"):
        imported(tmp_path, [patient("a"), admission])


OUTCOMES = {
    "41": (coded(NUBC, "41", text="Deceased in hospice facility"), "died"),
    "words": (
        {
            "text": "Expired in a medical facility (e.g. hospital, SNF, ICF, "
            "or free standing hospice)"
        },
        "died",
    ),
    "hosp": (
        coded("http://terminology.hl7.org/CodeSystem/discharge-disposition", "hosp"),
        "hospice",
    ),
    "02": (coded("urn:oid:2.16.840.1.113883.6.301.5", "02"), "transfer"),
    "snomed": (coded(SNOMED, "371828006"), "died"),
    "display": ({"text": "Dispo 7", "coding": [{"code": "7", "display": "Expired"}]}, "died"),
    "local": (coded("urn:oid:1.2", "20"), "unknown"),
    "mapped": (coded("urn:oid:1.2", "21"), "hospice"),
}


def test_a_discharge_is_read_in_its_own_code_system(tmp_path):
    visits = [
        encounter(who, spell("MICU", 0, 20), hospitalization={"dischargeDisposition": disposition})
        for who, (disposition, _) in OUTCOMES.items()
    ]
    words = {"outcome": {"code 21": "hospice"}}
    cohort = imported(tmp_path, [*map(patient, OUTCOMES), *visits], words=words)
    outcomes = cohort.events.admissions["outcome"]
    outcome_by_patient = {
        who: cohort.events.words[outcomes[place_of(cohort, who)]] for who in OUTCOMES
    }
    assert outcome_by_patient == {who: outcome for who, (_, outcome) in OUTCOMES.items()}


def us_core(kind, *codes, text="See chart"):
    system = "urn:oid:2.16.840.1.113883.6.238"
    parts = [
        {"url": "ombCategory", "valueCoding": {"system": system, "code": code}} for code in codes
    ]
    url = f"http://hl7.org/fhir/us/core/StructureDefinition/us-core-{kind}"
    return {"url": url, "extension": [*parts, {"url": "text", "valueString": text}]}


def test_a_year_of_birth_gives_an_age_but_a_month_of_death_gives_no_time(tmp_path):
    vague = patient("a", birthDate="1950", deceasedDateTime="2024-05")
    cohort = imported(tmp_path, [vague, encounter("a", spell("MICU", 0, 20))])
    assert (charted(cohort, "a", "Age")[1], stays_of(cohort, "a")) == (74, [(20, "MICU")])
    assert assumed(cohort, "Birth dates with no day") == 1


def test_race_and_death_come_from_the_patient(tmp_path):
    races = {
        "Black": [us_core("race", "2054-5"), us_core("ethnicity", "2186-5")],
        "Hispanic or Latino": [us_core("race", "2106-3"), us_core("ethnicity", "2135-2")],
        "other": [us_core("race", "2106-3", "2028-9")],
        "Asian": [us_core("race", text="Asian"), us_core("ethnicity", text="Not Hispanic")],
        "unknown": None,
    }
    people = [
        patient(who, extension=extension, deceasedDateTime=when(12))
        for who, extension in races.items()
    ]
    cohort = imported(tmp_path, [*people, *in_icu(*races)[1::2]])
    assert [cohort.stays.attributes["race"][place_of(cohort, who)] for who in races] == list(races)
    assert {cohort.events.words[word] for word in cohort.events.admissions["outcome"]} == {"died"}
