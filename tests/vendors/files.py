"""A test model under `physionet2019`, or under `batch` if its second argument is json."""

import csv
import json
import os
import random
import sys
import time
from pathlib import Path

from acts import ACTS, BAD_AGE, risk

behaviour, batch = sys.argv[1], sys.argv[2] == "json"
if behaviour.startswith("always-"):
    ACTS[behaviour.removeprefix("always-")]()
if behaviour == "slow":
    time.sleep(2)
stays, entities = [], False
for path in sorted(Path("/input").iterdir()):
    rows = list(csv.DictReader(path.read_text().splitlines(), delimiter="|"))
    risks = [risk(int(row["ICULOS"]), float(row["Age"])) for row in rows]
    name, target = path.stem, Path("/output") / path.name
    if behaviour == "length":
        risks = [1 / (len(rows) - n) for n in range(len(rows))]
    if behaviour == "two-rows" and len(rows) == 1:
        ACTS["crash"]()
    if behaviour == "noise":
        risks = [random.random() for _ in rows]
    if float(rows[0]["Age"]) == BAD_AGE:
        ACTS.get(behaviour, lambda: None)()
        entities = behaviour == "entities"
        if behaviour in ("nan", "range"):
            risks[4] = float("nan") if behaviour == "nan" else -0.1
        if behaviour == "few":
            risks.pop()
        if behaviour == "unknown":
            name = "stranger"
        if behaviour == "repeat":
            stays += [{"stay_id": name, "risk": risks}]
            risks = [1.0] * len(risks)
        if behaviour == "link":
            target.symlink_to("/etc/passwd")
        if behaviour == "pipe":
            os.mkfifo(target)
        if behaviour == "sparse":
            with target.open("wb") as file:
                file.truncate(2**40)
        if behaviour in ("link", "pipe", "sparse", "skip"):
            continue
    stays.append({"stay_id": name, "risk": risks})
    if not batch:
        lines = "".join(f"{value}|{int(value >= 0.5)}\n" for value in risks)
        target.with_stem(name).write_text("PredictedProbability|PredictedLabel\n" + lines)
if entities:
    doctype = '<!DOCTYPE results [<!ENTITY x SYSTEM "file:///etc/passwd">]>'
    Path("/output/results.xml").write_text(f'{doctype}<results format="1">&x;</results>')
elif batch:
    document = {"format": 1, "task": "sepsis", "stays": stays}
    Path("/output/results.json").write_text(json.dumps(document))
