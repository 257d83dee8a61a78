"""A vital-signs score under the `batch` contract, written in a CSV layout of its own."""

import csv
import sys
from pathlib import Path

USUAL = {"HR": 80.0, "Resp": 18.0, "SBP": 120.0, "Age": 60.0}  # until a value is recorded


def risk(latest: dict[str, float]) -> float:
    strain = max(latest["HR"] * latest["Resp"] + latest["Age"], 1)
    return strain / (strain + 20 * max(latest["SBP"], 0))


def main(source: Path, target: Path) -> None:
    with (target / "scores.csv").open("w", newline="") as scores:
        writer = csv.writer(scores)
        writer.writerow(["encounter", "icu_hour", "score"])
        for path in sorted(source.glob("*.psv")):
            latest = dict(USUAL)
            for row in csv.DictReader(path.read_text().splitlines(), delimiter="|"):
                latest.update((name, float(row[name])) for name in USUAL if row[name] != "NaN")
                writer.writerow([path.stem, row["ICULOS"], f"{risk(latest):g}"])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
