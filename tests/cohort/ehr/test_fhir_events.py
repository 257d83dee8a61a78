"""A FHIR export's observations, procedures, conditions and drugs."""

import numpy as np
import pytest

from tests.cohort.ehr.fhir_exports import (
    LOINC,
    SNOMED,
    amount,
    assumed,
    coded,
    courses,
    encounter,
    imported,
    in_icu,
    observation,
    period,
    resource,
    to,
    values,
    when,
)
from tests.exports import dropped, events_of
from wardproof.cohort.ehr.reasons import Reason
from wardproof.schemas.ehr.events import Flag


def result(code, value=None, unit="", **more):
    return observation(None, 5, code, value, unit, **more)


def gas(specimen, *inside):
    return result("11557-6", 30, "mm[Hg]", specimen=to(specimen), contained=list(inside) or None)


def specimen(id, type, **more):
    return resource("Specimen", id=id, type=type, **more)


def component(code, value, unit):
    return {"code": coded(LOINC, code), "valueQuantity": amount(value, unit)}


def codings(*pairs):
    return {"coding": [{"system": system, "code": code} for system, code in pairs]}


def kidney_failure(**more):
    return resource(
        "Condition", **{"code": coded("urn:oid:2.16.840.1.113883.6.90", "N18.6")} | more
    )


def ventilation(system, status="completed"):
    code = coded(system, "5A1945Z")
    return resource("Procedure", code=code, status=status, performedPeriod=period(2, 40))


ARTERIAL = coded(SNOMED, "122552005", text="Blood")
VENOUS = coded(SNOMED, "122555007")
SPECIMENS = [
    specimen("s", ARTERIAL, collection={"collectedDateTime": when(3)}),
    specimen("line", {"text": "Blood"}, collection={"bodySite": {"text": "Arterial"}}),
    specimen("urine", coded("http://terminology.hl7.org/CodeSystem/v2-0487", "UR")),
]
LOCAL = ("urn:oid:1.2.3", "8")
LOINC_OID = ("urn:oid:2.16.840.1.113883.6.1", "8867-4")
VITAL = [coded("", "vital-signs")]
ELSEWHERE = to("Encounter/clinic")
EVENT = [pytest.approx(np.nan, nan_ok=True)]
# Each patient's one resource, and the values that it gives of one concept.
FINDINGS = {
    "oid": (result(codings(LOCAL, LOINC_OID), 88, "/min"), "HR", [88]),
    "mapped-second": (result(codings(LOCAL, ("urn:x", "Puls7")), 70, "/min"), "HR", [70]),
    "oximetry": (result(coded(LOINC, "20564-1", "59408-5"), 95, "%"), "O2Sat", [95]),
    "vital": (result("2708-6", 95, "%", category=VITAL), "O2Sat", [95]),
    "exact-second": (result(coded(LOINC, "11557-6", "2019-8"), 30, "mm[Hg]"), "PaCO2", [30]),
    "three-decimals": (result("777-3", 250.125, "10*3/uL"), "Platelets", [250.125]),
    "panel": (result("85354-9", component=[component("8480-6", 120, "mm[Hg]")]), "SBP", [120]),
    "total": (result("9269-2", valueInteger=9, component=[component("9267-6", 2, "")]), "GCS", [9]),
    "answer": (result("9268-4", valueCodeableConcept=coded(LOINC, "LA6566-9")), "GCS_motor", [5]),
    "words": (result("9267-6", valueCodeableConcept={"text": "No eye opening"}), "GCS_eye", [1]),
    "converted": (result("2160-0", 88.4, "umol/L"), "Creatinine", [1]),
    "annotated": (result("33914-3", 60, "mL/min/{1.73_m2}"), "eGFR", [60]),
    "report": (result("600-7") | {"resourceType": "DiagnosticReport"}, "Culture", EVENT),
    "organisms": (result("600-7", component=[{"valueString": "E. coli"}]), "Culture", EVENT),
    "not-done": (result("600-7", dataAbsentReason=coded("", "not-performed")), "Culture", []),
    "cancelled": (result("600-7", status="cancelled"), "Culture", []),
    "instant": (
        result("8867-4", 80, "/min", effectiveDateTime=None, effectiveInstant=when(4)),
        "HR",
        [80],
    ),
    "arterial": (gas("Specimen/s"), "PaCO2", [30]),
    "timed-by-specimen": (gas("Specimen/s") | {"effectiveDateTime": None}, "PaCO2", [30]),
    "site": (gas("Specimen/line"), "PaCO2", [30]),
    "inside": (gas("#1", resource("Location", type=[{}]), specimen("1", ARTERIAL)), "PaCO2", [30]),
    "inside-venous": (gas("#s", specimen("s", VENOUS)), "PaCO2", []),
    "urine": (result("2160-0", 9, "mg/dL", specimen=to("Specimen/urine")), "Creatinine", []),
    "pcs": (ventilation("http://www.cms.gov/Medicare/Coding/ICD10"), "Ventilation", EVENT),
    "pcs-oid": (ventilation("urn:oid:2.16.840.1.113883.6.4"), "Ventilation", EVENT),
    "unventilated": (ventilation("urn:oid:2.16.840.1.113883.6.4", "not-done"), "Ventilation", []),
    "problem": (kidney_failure(), "ESRD", EVENT),
    "old-problem": (
        kidney_failure(encounter=ELSEWHERE, category=[coded("", "problem-list-item")]),
        "ESRD",
        EVENT,
    ),
    "later-problem": (kidney_failure(onsetDateTime="2025-01"), "ESRD", []),
    "past-problem": (kidney_failure(abatementDateTime="2020"), "ESRD", []),
    "other-visit": (kidney_failure(encounter=ELSEWHERE), "ESRD", []),
    "refuted": (kidney_failure(verificationStatus=coded("", "7", "refuted")), "ESRD", []),
}
CENSORED = result("777-3", valueQuantity=amount(20, "10*3/uL", comparator="<"))


def about(who, event):
    return event | {"subject": to(f"Patient/{who}")}


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    findings = [about(who, finding) for who, (finding, *_) in FINDINGS.items()]
    resources = [*in_icu(*FINDINGS, "censored"), *SPECIMENS, *findings, about("censored", CENSORED)]
    return imported(tmp_path_factory.mktemp("findings"), resources, codes={"Puls7": "HR"})


@pytest.mark.parametrize("who", FINDINGS)
def test_a_finding_is_read_wherever_the_specification_lets_it_stand(findings, who):
    _, concept, expected = FINDINGS[who]
    assert values(findings, who, concept) == expected


def test_a_comparator_keeps_its_side(findings):
    (row,) = events_of(findings, "censored", "Platelets")
    assert row["value"] == 20
    assert row["flags"] & Flag.BELOW


def dosage(sequence=None, event=None, rates=None, **repeat):
    usual = {"route": {"text": "IV"}, "timing": {"repeat": repeat, "event": event}}
    return usual | {"sequence": sequence, "doseAndRate": rates}


def order(*dosages, drug="linezolid", **more):
    usual = {"status": "completed", "intent": "order", "authoredOn": when(2)}
    usual |= {"medicationCodeableConcept": {"text": drug}, "dosageInstruction": list(dosages)}
    return resource("MedicationRequest", **usual | more)


def days(count):
    return {"boundsDuration": amount(count, "d")}


def category(code):
    return {"category": [coded("http://terminology.hl7.org/CodeSystem/x", code)]}


TWO_DAYS = dosage(boundsPeriod=period(2, 50))
ORDERS = {
    "two-dosages": (
        order(dosage(boundsPeriod=period(2, 3)), dosage(boundsPeriod=period(14, 110))),
        [(2, 3), (14, 110)],
    ),
    "duration": (order(dosage(**days(7))), [(2, 170)]),
    "sequence": (order(dosage(2, **days(3)), dosage(1, **days(1))), [(2, 26), (26, 98)]),
    "together": (order(dosage(1, **days(1)), dosage(1, **days(2))), [(2, 26), (2, 50)]),
    "after-dates": (
        order(dosage(1, boundsPeriod=period(5, 9)), dosage(2, **days(1))),
        [(5, 9), (9, 33)],
    ),
    "count": (order(dosage(count=6, frequency=2, period=1, periodUnit="d")), [(2, 62)]),
    "from-event": (order(dosage(event=[when(6)], **days(1))), [(6, 30)]),
    "events": (order(dosage(event=[when(100), when(4)])), [(4, 4), (100, 100)]),
    "no-dosage": (order(), [(2, 2)]),
    "dispensable": (order(dispenseRequest={"validityPeriod": period(0, 99)}), [(2, 2)]),
    "no-day": (order(authoredOn="2024-05"), []),
    "as-needed": (order(TWO_DAYS | {"asNeededBoolean": True}), [(2, 2)]),
    "stopped": (order(dosage(**days(2)), status="stopped"), [(2, 50)]),
    "emergency": (order(TWO_DAYS, **category("outpatient")), [(2, 50)]),
    "not-reported": (order(TWO_DAYS, reportedBoolean=False), [(2, 50)]),
    "discharge": (order(TWO_DAYS, **category("discharge")), []),
    "community": (order(TWO_DAYS, **category("community")), []),
    "reported": (order(TWO_DAYS, reportedBoolean=True), []),
    "reported-by": (order(TWO_DAYS, reportedReference=to("Patient/x")), []),
    "clinic": (order(TWO_DAYS, encounter=ELSEWHERE), []),
    "plan": (order(TWO_DAYS, intent="plan"), []),
    "draft": (order(TWO_DAYS, status="draft"), []),
    "forbidden": (order(TWO_DAYS, doNotPerform=True), []),
}
PER_KG = {"rateQuantity": amount(0.2, "ug/kg/min")}


def pressor(*rates, **more):
    return order(
        dosage(rates=list(rates), boundsPeriod=period(8, 36)) | more, drug="norepinephrine"
    )


PRESSORS = {
    "rate": pressor({"rateQuantity": amount(9, "mL/h")}, PER_KG),
    "titrated": pressor({"doseRange": {"low": amount(0, "ug/kg/min")}}),
    "pushes": pressor({"doseQuantity": amount(10, "ug")}, asNeededBoolean=True),
}


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    cases = {who: order for who, (order, _) in ORDERS.items()} | PRESSORS
    visit = encounter("clinic", id="clinic", **{"class": {"code": "AMB"}})
    resources = [*in_icu(*cases), visit, *(about(*case) for case in cases.items())]
    return imported(tmp_path_factory.mktemp("orders"), resources)


@pytest.mark.parametrize("who", ORDERS)
def test_an_order_for_the_hospital_runs_as_its_dosages_say(orders, who):
    assert [course[1:] for course in courses(orders, who)] == ORDERS[who][1]


def test_orders_that_do_not_count_are_counted(orders):
    reasons = dropped(orders, "MedicationRequest")
    assert [reasons[reason] for reason in (Reason.NOT_IN_HOSPITAL, Reason.WITHDRAWN)] == [5, 3]
    assert assumed(orders, "stopped at a time not given") == 1


def test_with_no_administrations_an_ordered_infusion_counts_and_the_report_says_so(orders):
    ran = [("norepinephrine", 8, 36)]
    assert [courses(orders, who, "Vasopressor") for who in PRESSORS] == [ran, ran, []]
    assert [values(orders, who, "Vasopressor") for who in ("rate", "titrated")] == [[0.2], EVENT]
    assert assumed(orders, "Vasopressor orders taken as given") == 2


def given(concept=None, reference=None, dosage=None, **more):
    usual = {"status": "completed", "effectiveDateTime": when(3)}
    usual |= {"dosage": {"route": coded(SNOMED, "47625008", text="Line 2")} | (dosage or {})}
    drug = {"medicationCodeableConcept": concept, "medicationReference": reference}
    return resource("MedicationAdministration", **usual | drug | more)


def medication(id, text, *ingredients):
    parts = [
        {"itemCodeableConcept" if "text" in ingredient else "itemReference": ingredient}
        for ingredient in ingredients
    ]
    return resource("Medication", id=id, code={"text": text}, ingredient=parts or None)


MEDICATIONS = [
    medication("1", "Cefepime"),
    medication("bag", "Premix 7", {"text": "Dextrose 5%"}, to("Medication/1")),
    medication("loop", "Premix 8", to("Medication/loop"), {"text": "cefepime"}),
    medication("dental", "Cartridge", {"text": "epinephrine"}, {"text": "lidocaine"}),
    order(id="r", drug="cefepime", subject=to("Patient/other")),
]
INSIDE = [medication("1", "Premix 9", to("#2")), medication("2", "cefepime")]
NAMED = {
    "display": given({"text": "Premix", "coding": [{"display": "Bag"}, {"display": "cefepime"}]}),
    "referenced": given(None, to("Medication/1")),
    "ingredient": given(None, to("Medication/bag")),
    "loop": given(None, to("Medication/loop")),
    "contained": given(None, to("#1"), contained=INSIDE),
    "reference-display": given(None, to("Medication/absent") | {"display": "Cefepime 2 g"}),
    "order": given(coded("urn:x", "123"), request=to("MedicationRequest/r")),
    "mapped": given(coded("urn:x", "1", "4711")),
}
NOREPINEPHRINE = {"text": "norepinephrine"}
RATIO = {"numerator": amount(12, "ug/kg"), "denominator": amount(1, "h")}
RATES = {
    "ucum": given(NOREPINEPHRINE, dosage={"rateQuantity": amount(0.2, "ug.kg-1.min-1")}),
    "ratio": given(NOREPINEPHRINE, dosage={"rateRatio": RATIO}),
    "dose": given(
        NOREPINEPHRINE,
        dosage={"dose": amount(0.2, "ug.kg-1.min-1"), "rateQuantity": amount(9, "mL/h")},
    ),
}
NOT_GIVEN = {
    "nameless": given(coded("urn:x", "123")),
    "blank": given(),
    "another-inside": given(None, to("#1"), contained=[medication("1", "Insulin")]),
    "anaesthetic": given(None, to("Medication/dental"), PER_KG),
    "not-done": given({"text": "cefepime"}, status="not-done"),
    "at-home": given({"text": "cefepime"}, category=coded("", "community")),
    "only-ordered": pressor(PER_KG),
}


@pytest.fixture(scope="module")
def doses(tmp_path_factory):
    cases = NAMED | RATES | NOT_GIVEN
    stop = about("dose", given(NOREPINEPHRINE, status="stopped", effectiveDateTime=when(4)))
    resources = [*in_icu(*cases), *MEDICATIONS, *(about(*case) for case in cases.items()), stop]
    return imported(tmp_path_factory.mktemp("doses"), resources, codes={"4711": "cefepime"})


@pytest.mark.parametrize("who", NAMED)
def test_a_drug_is_found_wherever_its_name_is(doses, who):
    assert courses(doses, who) == [("cefepime", 3, 3)]
    assert doses.events.words[events_of(doses, who, "Antimicrobial")["route"][0]] == "intravenous"


@pytest.mark.parametrize("who", RATES)
def test_a_rate_is_found_in_any_of_its_forms(doses, who):
    assert values(doses, who, "Vasopressor")[0] == 0.2


def test_a_stopped_administration_ends_the_infusion(doses):
    assert courses(doses, "dose", "Vasopressor")[0] == ("norepinephrine", 3, 4)


@pytest.mark.parametrize("who", NOT_GIVEN)
def test_nothing_else_is_taken_for_a_dose(doses, who):
    assert courses(doses, who) == courses(doses, who, "Vasopressor") == []


def test_drugs_with_no_name_are_counted(doses):
    assert assumed(doses, "have no name") == 2
