"""A Weibull-Cox model under the `physionet2019` contract.

Its risk is the chance of onset within the next six hours, given none so far: a Weibull hazard in
ICU hours, scaled by the latest values. `scripts/fit_weibull_cox.py` writes `coefficients.json`.
"""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def risks(lines: list[str], model: dict[str, Any]) -> Iterator[float]:
    header = lines[0].split("|")
    terms = [(header.index(name), term) for name, term in model["terms"].items()]
    clock, shape = header.index("ICULOS"), model["shape"]
    effects = dict.fromkeys((column for column, _ in terms), 0.0)
    for line in lines[1:]:
        cells = line.split("|")
        for column, term in terms:
            if cells[column] != "NaN":
                value = min(max(float(cells[column]), term["low"]), term["high"])
                effects[column] = term["weight"] * (value - term["centre"])
        hour = float(cells[clock])
        exposure = (hour + model["horizon"]) ** shape - hour**shape
        yield -math.expm1(-exposure * math.exp(model["intercept"] + sum(effects.values())))


def main(source: Path, target: Path) -> None:
    model = json.loads(Path(__file__).with_name("coefficients.json").read_text())
    for path in source.glob("*.psv"):
        rows = [
            f"{risk:g}|{int(risk >= model['threshold'])}\n"
            for risk in risks(path.read_text().splitlines(), model)
        ]
        (target / path.name).write_text("PredictedProbability|PredictedLabel\n" + "".join(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
