"""Write a messy workbook of synthetic patients, to try an import on: FILE.xlsx [STAYS]."""

import datetime as dt
import sys
from pathlib import Path

import numpy as np
import xlsxwriter

HEADERS = {
    "ICU stays": "MRN|Patient name|Visit no|DOB|Sex|Ward|Hospital admission|ICU in|ICU out|Outcome",
    "Vitals": "MRN|Charted|Pulse|BP|MAP|Temp (°F)|Resp rate|SpO2|FiO2|O2 device|GCS|Nurse's note",
    "Labs": "MRN|Collected|Resulted|Test|Result|Units|Specimen",
    "MAR": "MRN|Given|Medication|Dose|Dose unit|Route|Action",
    "Cultures": "MRN|Collected|Specimen type",
    "EHR score": "MRN|Logged|Score",
}
# Each test's unit, usual value, and what sepsis multiplies it by.
LABS = {
    "Creatinine": ("µmol/L", 80, 2.6),
    "Platelet count": ("x10^9/L", 240, 0.35),
    "Bilirubin, total": ("umol/L", 10, 2),
    "WCC": ("x10^9/L", 8, 2.1),
    "LAC-POC": ("mmol/L", 1.1, 3),
    "Sodium": ("mmol/L", 139, 1),
}


def stay_rows(stay_number: int, rng: np.random.Generator):
    """Yield each row of one stay, with its sheet."""
    mrn = f"synthetic-{stay_number:04d}"
    hours = int(rng.integers(5, 130))
    start = dt.datetime(2024, 1, 8) + dt.timedelta(minutes=int(rng.integers(150 * 1440)))
    onset = rng.uniform(8, hours - 4) if hours > 16 and rng.random() < 0.35 else np.inf

    def time_at(hour: float) -> dt.datetime:
        return start + dt.timedelta(minutes=round(hour * 60))

    def typed_time_at(hour: float) -> str:
        return f"{time_at(hour):%d/%m/%Y %H:%M}"

    def illness_at(hour: float) -> float:
        """Return how ill the patient is: 0 until 8 hours before onset, and 1 from 2 hours after."""
        return float(np.clip((hour - onset + 8) / 10, 0, 1))

    born = dt.date(int(rng.integers(1929, 2000)), int(rng.integers(1, 13)), 17)
    patient = [
        mrn,
        f"Synthetic patient {stay_number}",
        f"{stay_number * 37:09d}",
        born,
        str(rng.choice(["F", "male"])),
    ]
    ward = str(rng.choice(["MICU", "Surgical ICU", "4 West"]))
    discharged = time_at(hours) if stay_number % 25 else None
    yield "ICU stays", [*patient, ward, time_at(-rng.uniform(1, 60)), start, discharged, "Home"]
    pulse = rng.normal(82, 9)
    pressure = rng.normal(86, 6)
    frailty = rng.normal(0, 8)
    for hour in np.arange(0.25, hours):
        illness = illness_at(hour)
        noise = rng.normal(size=6)
        mean = round(pressure - 20 * illness + 4 * noise[0])
        signs = [round(pulse + 25 * illness + 6 * noise[1]), f"{mean + 32}/{mean - 16}", mean]
        signs += [round(98.4 + 3 * illness + noise[2] / 2, 1) if int(hour) % 4 == 0 else None]
        signs += [
            round(16 + 8 * illness + 2 * noise[3]),
            f"{min(100, round(97 - 4 * illness + noise[4]))}%",
        ]
        oxygen = [str(rng.choice([40, 0.4, 4], p=[0.6, 0.39, 0.01])), "Face mask"]
        support = oxygen if illness > 0.5 else [None, "RA"]
        note = "Family phoned" if rng.random() < 0.02 else None
        yield "Vitals", [mrn, time_at(hour), *signs, *support, 13 if illness > 0.8 else 15, note]
        if int(hour) % 2 == 0:
            score = np.clip(round(22 + frailty + 22 * illness_at(hour - 3) + 7 * noise[5]), 0, 100)
            yield "EHR score", [mrn, time_at(hour), int(score)]
    for hour in np.arange(0.5, hours, 8):
        for test, (unit, usual, septic_factor) in LABS.items():
            value = (
                usual
                * (1 + (septic_factor - 1) * illness_at(hour))
                * rng.lognormal(0, 0.02 + septic_factor / 40)
            )
            result = "haemolysed" if rng.random() < 0.02 else f"{value:.1f}".replace(".", ",")
            yield (
                "Labs",
                [mrn, typed_time_at(hour), typed_time_at(hour + 1.5), test, result, unit, "Blood"],
            )
        specimen, po2 = (
            ("Arterial", 13 - 4 * illness_at(hour)) if rng.random() < 0.6 else ("Venous", 5)
        )
        times = [typed_time_at(hour), typed_time_at(hour + 0.2)]
        yield "Labs", [mrn, *times, "pO2", round(po2, 1), "kPa", specimen]
    yield "Cultures", [mrn, time_at(0.5), "MRSA screen"]
    yield "MAR", [mrn, time_at(2), "Paracetamol 1 g tablet", 1, "g", "PO", "Given"]
    if np.isfinite(onset):
        yield "Cultures", [mrn, time_at(onset), "Blood culture"]
        for hour in onset + np.arange(1, 120, 8):
            action = "Held" if rng.random() < 0.04 else "Given"
            yield "MAR", [mrn, time_at(hour), "Pip-Tazo 4.5 g", 4.5, "g", "IVPB", action]
        for hour, rate in ((onset + 2, 7.2), (onset + 11, 0)):
            yield (
                "MAR",
                [mrn, time_at(hour), "Noradrenaline", rate, "mcg/kg/hr", "IV", "Rate change"],
            )


def write_workbook(path: Path, stays: int) -> None:
    """Write the workbook, with a line above each header to say that the patients are synthetic."""
    rng = np.random.default_rng(4)
    rows = {sheet: [] for sheet in HEADERS}
    for stay_number in range(1, stays + 1):
        for sheet, row in stay_rows(stay_number, rng):
            rows[sheet].append(row)
    path.parent.mkdir(parents=True, exist_ok=True)
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        for title, header in HEADERS.items():
            sheet = book.add_worksheet(title)
            sheet.write(0, 0, f"{title}: SYNTHETIC PATIENTS, not for clinical use")
            for number, row in enumerate([header.split("|"), *rows[title]], 2):
                sheet.write_row(number, 0, row)


if __name__ == "__main__":
    write_workbook(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 200)
