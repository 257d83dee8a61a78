"""Names, units and words as hospitals write them."""

import pytest

from wardproof.cohort.icu.readers.names import shown
from wardproof.cohort.icu.vocabulary.codes import STANDARD_CODES
from wardproof.cohort.icu.vocabulary.drug_names import drug_named
from wardproof.cohort.icu.vocabulary.measures import MEASURES, factor, infusion_rate, unit_key
from wardproof.cohort.icu.vocabulary.suggestions import suggest
from wardproof.cohort.icu.vocabulary.words import PATTERNS, Words
from wardproof.schemas import concepts
from wardproof.schemas.mapping import CHOICES

WORDS = {
    "OxygenDevice": {
        "invasive": "Endotracheal tube|Trach to vent|Ventilator (CPAP/PS)|ETT CPAP|Mech Vent",
        "tracheostomy": "Trach mask |Tracheostomy tube",
        "non-invasive": "Bipap mask|Non-invasive ventilator",
        "oxygen": "Venti mask |Vent mask|Nasal cannula|High flow neb",
        "other": "Off ventilator",
    },
    "VentilatorMode": {
        "invasive": "PC-BIPAP|A/C VC|NAVA",
        "non-invasive": "NPPV PS|Mask PSV|BiPAP",
    },
    "CodeStatus": {"comfort": "Comfort measures only|DNRCC", "other": "DNR - Comfort Care Arrest"},
    "specimen": {
        "arterial": "ART.|Arterial (on vent)|A-line|122552005",
        "venous": "VEN.|Pulmonary artery|Mixed venous",
        "not blood": "Urine|BAL|CSF",
    },
    "route": {
        "intravenous": "IV DRIP|IVPB|Central line|47625008",
        "enteral": "PO/NG|per os|Feeding tube|NGT",
        "eye, ear or skin": "OS|BOTH EYES|Topical",
        "other": "Intraventricular|Oral inhalation",
    },
    "action": {
        "given": "Given|New Bag|Rate Change",
        "stopped": "MAR Hold|Automatically Held|Paused",
        "not given": "Not Given|Canceled Entry|MAR Unhold|Patient Refused",
    },
    "culture": {
        "blood": "BLOOD CULTURE|Blood culture with PCR ID|BLDCX|Culture, blood",
        "fluid": "FLUID RECEIVED IN BLOOD CULTURE BOTTLES",
        "serology": "SEROLOGY/BLOOD|Blood (EBV)",
        "stool": "Stool occult blood",
        "screening": "MRSA SCREEN|Rectal swab",
    },
    "care_unit": {
        "MICU": "Medical Intensive Care Unit (MICU)|MICU 2",
        "SICU": "Mercy Medical Center SICU",
        "mixed": "Medical/Surgical Intensive Care Unit (MICU/SICU)|Med-Surg ICU",
        "neuro": "Neuro ICU (NICU)|Neuro Surgical Intensive Care Unit (Neuro SICU)",
        "other ICU": "Memorial Medical Center ICU|4ICU",
        "not ICU": "Post-ICU Ward|Newborn ICU|Sub-intensive",
        None: "NICU|Med/Surg|4 West",
    },
    "outcome": {
        "died": "DIED|Expired|20",
        "transfer": "ACUTE HOSPITAL|Critical Access Hospital|02",
        "other": "Long Term Acute Care Hospital|Transfer to subacute rehab|HOME HEALTH CARE",
        None: "Y|Verstorben",
    },
    "race": {
        "White": "White, non-Hispanic|WHITE - BRAZILIAN",
        "Black": "Non-Hispanic Black",
        "Hispanic or Latino": "HISPANIC/LATINO - CUBAN|White, Hispanic",
        "other": "Not Hispanic or Latino",
    },
}
UNITS = {
    "WBC": "10*3/uL|x10^9/L|10³/µL|K/uL|THOUS/MCL|X1000/uL|10^3 cells/uL|x10E3/uL",
    "eGFR": "mL/min/{1.73_m2}|mL/min/1.73m*2|mL/min/1.73 sq m",
    "HR": "{beats}/min|beats per minute|/min|bpm",
    "MAP": "mm[Hg]|mm Hg",
    "AST": "[IU]/L|U/L|IntUnit/L",
    "O2Flow": "liters/min|L/min",
    "pH": "[pH]|units",
    "GCS": "{score}",
}
DRUGS = {
    "piperacillin-tazobactam": "Piperacillin-tazobactam 3.375 g in dextrose(iso-os) IV|ZOSYN",
    "ceftriaxone": "CefTRIAXone 1 g in lidocaine",
    "penicillin": "penicillin G procaine|Benzylpenicillin",
    "vancomycin": "vancomycin 1 g (trough goal 15-20)",
    "norepinephrine": "NORepinephrine|Noradrenaline",
    "epinephrine": "EPINEPHrine 4 mg in 250 mL",
    None: "Vancomycin pharmacy to dose|Vancomycin trough|Lidocaine 1%/Epinephrine|Sulfasalazine",
}


@pytest.mark.parametrize("field", WORDS)
def test_words(field):
    wanted = {x: word for word, texts in WORDS[field].items() for x in texts.split("|")}
    assert {x: Words({}).sort(field, x) for x in wanted} == wanted


def test_a_pattern_gives_only_words_that_a_mapping_could():
    for field, choices in CHOICES.items():
        assert set(PATTERNS[field].values()) <= {*choices, ""}, field


@pytest.mark.parametrize("name", UNITS)
def test_spellings_of_a_measures_own_unit(name):
    found = {x: factor(MEASURES[name], unit_key(x)) for x in UNITS[name].split("|")}
    assert found == dict.fromkeys(found, 1)


def test_spellings_of_a_rate():
    units = ["mcg/kg/min", "micrograms/kg/minute", "ug/(kg.min)", "µg/min/kg", "mcg/kg per min"]
    assert {infusion_rate(unit_key(x)) for x in units} == {(1, True)}


def test_drugs():
    wanted = {x: drug for drug, names in DRUGS.items() for x in names.split("|")}
    assert {x: (found := drug_named(x)) and found.detail for x in wanted} == wanted


def test_suggestions_leave_look_alike_tests_alone():
    wanted = {
        "Temp (°F)": "Temp in °F",
        "O2 Sat, Arterial": "SaO2",
        "Creatinine, serum": "Creatinine",
    }
    wanted |= dict.fromkeys(
        ("Troponin T", "Calcium, ionized", "Creatinine (urine)", "pH_U", "HbA1c")
    )
    assert {x: suggest(x) for x in wanted} == wanted


def test_each_loinc_code_has_its_check_digit_and_each_measure_but_irrigant_a_code():
    loinc = {x.removeprefix("loinc:"): y for x, y in STANDARD_CODES.items() if "loinc" in x}
    for code in loinc:  # Luhn's rule
        digits = [int(x) for x in reversed(code.replace("-", ""))]
        assert (sum(digits[::2]) + sum(sum(divmod(2 * x, 10)) for x in digits[1::2])) % 10 == 0, (
            code
        )
    assert set(concepts.MEASURES) - {x.concept for x in loinc.values()} == {"Irrigant"}
    assert set(concepts.MEASURES) == set(MEASURES)


def test_an_error_shows_only_a_file_name_of_common_words():
    plain = ["labs.csv", "ICU stays", "chartevents.csv.gz", "vitals_*.csv", "lab_results_2.xlsx"]
    assert [shown(x, "") for x in plain] == plain
    assert {shown(x, "") for x in ("labs_Smith.csv", "labs 17May50.csv", "labs_2024.csv")} == {""}
