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


def stay(n: int, rng: np.random.Generator):
    """Yield each row of one stay, with its sheet."""
    mrn, hours = f"synthetic-{n:04d}", int(rng.integers(5, 130))
    start = dt.datetime(2024, 1, 8) + dt.timedelta(minutes=int(rng.integers(150 * 1440)))
    onset = rng.uniform(8, hours - 4) if hours > 16 and rng.random() < 0.35 else np.inf

    def at(hour: float) -> dt.datetime:
        return start + dt.timedelta(minutes=round(hour * 60))

    def typed(hour: float) -> str:
        return f"{at(hour):%d/%m/%Y %H:%M}"

    def ill(hour: float) -> float:
        return float(np.clip((hour - onset + 8) / 10, 0, 1))

    born = dt.date(int(rng.integers(1929, 2000)), int(rng.integers(1, 13)), 17)
    who = [mrn, f"Synthetic patient {n}", f"{n * 37:09d}", born, str(rng.choice(["F", "male"]))]
    ward, left = str(rng.choice(["MICU", "Surgical ICU", "4 West"])), at(hours) if n % 25 else None
    yield "ICU stays", [*who, ward, at(-rng.uniform(1, 60)), start, left, "Home"]
    pulse, pressure, frailty = rng.normal(82, 9), rng.normal(86, 6), rng.normal(0, 8)
    for hour in np.arange(0.25, hours):
        x, noise = ill(hour), rng.normal(size=6)
        mean = round(pressure - 20 * x + 4 * noise[0])
        signs = [round(pulse + 25 * x + 6 * noise[1]), f"{mean + 32}/{mean - 16}", mean]
        signs += [round(98.4 + 3 * x + noise[2] / 2, 1) if int(hour) % 4 == 0 else None]
        signs += [round(16 + 8 * x + 2 * noise[3]), f"{min(100, round(97 - 4 * x + noise[4]))}%"]
        oxygen = [str(rng.choice([40, 0.4, 4], p=[0.6, 0.39, 0.01])), "Face mask"]
        support = oxygen if x > 0.5 else [None, "RA"]
        note = "Family phoned" if rng.random() < 0.02 else None
        yield "Vitals", [mrn, at(hour), *signs, *support, 13 if x > 0.8 else 15, note]
        if int(hour) % 2 == 0:
            score = np.clip(round(22 + frailty + 22 * ill(hour - 3) + 7 * noise[5]), 0, 100)
            yield "EHR score", [mrn, at(hour), int(score)]
    for hour in np.arange(0.5, hours, 8):
        for test, (unit, usual, times) in LABS.items():
            value = usual * (1 + (times - 1) * ill(hour)) * rng.lognormal(0, 0.02 + times / 40)
            result = "haemolysed" if rng.random() < 0.02 else f"{value:.1f}".replace(".", ",")
            yield "Labs", [mrn, typed(hour), typed(hour + 1.5), test, result, unit, "Blood"]
        gas = ("Arterial", 13 - 4 * ill(hour)) if rng.random() < 0.6 else ("Venous", 5)
        yield "Labs", [mrn, typed(hour), typed(hour + 0.2), "pO2", round(gas[1], 1), "kPa", gas[0]]
    yield "Cultures", [mrn, at(0.5), "MRSA screen"]
    yield "MAR", [mrn, at(2), "Paracetamol 1 g tablet", 1, "g", "PO", "Given"]
    if np.isfinite(onset):
        yield "Cultures", [mrn, at(onset), "Blood culture"]
        for hour in onset + np.arange(1, 120, 8):
            action = "Held" if rng.random() < 0.04 else "Given"
            yield "MAR", [mrn, at(hour), "Pip-Tazo 4.5 g", 4.5, "g", "IVPB", action]
        for hour, rate in ((onset + 2, 7.2), (onset + 11, 0)):
            yield "MAR", [mrn, at(hour), "Noradrenaline", rate, "mcg/kg/hr", "IV", "Rate change"]


def write(path: Path, stays: int) -> None:
    rng, rows = np.random.default_rng(4), {sheet: [] for sheet in HEADERS}
    for n in range(1, stays + 1):
        for sheet, row in stay(n, rng):
            rows[sheet].append(row)
    path.parent.mkdir(parents=True, exist_ok=True)
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        for title, header in HEADERS.items():
            sheet = book.add_worksheet(title)
            sheet.write(0, 0, f"{title}: SYNTHETIC PATIENTS, not for clinical use")
            for number, row in enumerate([header.split("|"), *rows[title]], 2):
                sheet.write_row(number, 0, row)


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 200)
