"""The MIMIC-IV demo's vital signs and labs, rewritten to OMOP and FHIR under standard codes only.

They are added to the published renderings, which lack them.
"""

import gzip
import json
import shutil

import pandas as pd

# LOINC code, OMOP concept and UCUM unit, as in mimic-code's own maps of these items.
ITEMS = {
    220045: ("HR", "8867-4", 3027018, "/min"),
    220277: ("O2Sat", "59408-5", 40762499, "%"),
    223761: ("Temp", "8310-5", 3020891, "[degF]"),
    223762: ("Temp", "8310-5", 3020891, "Cel"),
    220050: ("SBP", "8480-6", 3004249, "mm[Hg]"),
    225309: ("SBP", "8480-6", 3004249, "mm[Hg]"),
    220179: ("SBP", "76534-7", 21492239, "mm[Hg]"),
    220052: ("MAP", "8478-0", 3027598, "mm[Hg]"),
    225312: ("MAP", "8478-0", 3027598, "mm[Hg]"),
    220181: ("MAP", "76536-2", 21492241, "mm[Hg]"),
    50912: ("Creatinine", "2160-0", 3016723, "mg/dL"),
    51265: ("Platelets", "777-3", 3024929, "10*3/uL"),
    50813: ("Lactate", "32693-4", 3047181, "mmol/L"),
    50818: ("PaCO2", "11557-6", 3013290, "mm[Hg]"),
    52033: (None, "66746-9", 40769406, None),
}
NAMES = list(dict.fromkeys(name for name, *_ in ITEMS.values() if name))


def observations(demo):
    tables = (
        pd.read_csv(demo / name, dtype=str)
        for name in ("icu/chartevents.csv.gz", "hosp/labevents.csv.gz")
    )
    rows = pd.concat(table[table.itemid.astype(int).isin(ITEMS)] for table in tables)
    codes = pd.DataFrame(ITEMS.values(), map(str, ITEMS), ["name", "loinc", "concept", "ucum"])
    return rows.join(codes, on="itemid").reset_index(drop=True)


def to_omop(demo, published, folder):
    shutil.copytree(published, folder)
    people = pd.read_csv(folder / "person.csv.gz", dtype=str).set_index("person_source_value")
    rows = observations(demo)
    units = {"mg/dL": "8840", "mm[Hg]": "8876", "[degF]": "9289"}
    pd.DataFrame(
        {
            "measurement_id": rows.index,
            "person_id": rows.subject_id.map(people.person_id),
            "measurement_concept_id": rows.concept,
            "measurement_date": rows.charttime.str[:10],
            "measurement_datetime": rows.charttime,
            "measurement_type_concept_id": 32817,
            "value_as_number": rows.valuenum,
            "unit_concept_id": rows.ucum.map(units).fillna("0"),
            "unit_source_value": rows.ucum,
            "value_source_value": rows.value,
        }
    ).to_csv(folder / "measurement.csv", index=False)


def to_fhir(demo, published, folder):
    """Each time takes the offset of its patient's last ICU admission, so that hours agree."""
    folder.mkdir()
    for name in ("Patient", "Location", "Encounter", "EncounterICU"):
        shutil.copy(published / f"Mimic{name}.ndjson.gz", folder)
    with gzip.open(folder / "MimicPatient.ndjson.gz") as file:
        ids = {
            patient["identifier"][0]["value"]: patient["id"] for patient in map(json.loads, file)
        }
    with gzip.open(folder / "MimicEncounterICU.ndjson.gz") as file:
        stays = [
            (stay["subject"]["reference"][8:], stay["period"]["start"])
            for stay in map(json.loads, file)
        ]
    stays = pd.DataFrame(stays, columns=["patient", "start"])
    stays["at"] = pd.to_datetime(stays.start.str[:19]) - pd.Timedelta("2h")
    rows = observations(demo).assign(patient=lambda frame: frame.subject_id.map(ids))
    rows["at"] = pd.to_datetime(rows.storetime.fillna(rows.charttime))
    rows = pd.merge_asof(rows.sort_values("at"), stays.sort_values("at"), on="at", by="patient")
    with (folder / "Observation.ndjson").open("w") as file:
        for row in rows.dropna(subset="start").fillna("").itertuples():
            file.write(json.dumps(_observation(row)) + "\n")


def _observation(row):
    def concept(code):
        return {"coding": [{"system": "http://loinc.org", "code": code}]}

    resource = {"resourceType": "Observation", "id": f"o{row.Index}", "status": "final"}
    resource["subject"] = {"reference": f"Patient/{row.patient}"}
    resource["effectiveDateTime"] = row.charttime.replace(" ", "T") + row.start[19:]
    if row.storetime:
        resource["issued"] = row.storetime.replace(" ", "T") + row.start[19:]
    if row.specimen_id:
        resource["specimen"] = {"reference": f"Specimen/{row.specimen_id}"}
    finding = {"code": concept("2708-6" if row.name == "O2Sat" else row.loinc)}
    if row.valuenum:
        finding["valueQuantity"] = {"value": float(row.valuenum), "code": row.ucum}
    elif row.value:
        finding["valueString"] = row.value
    if row.name == "O2Sat":
        resource["category"] = [{"coding": [{"code": "vital-signs"}]}]
    if row.name in ("SBP", "MAP"):
        finding = {"code": concept("85354-9"), "component": [finding]}
    return resource | finding
