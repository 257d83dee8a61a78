"""A test model under `hourly`. It checks the feed as it goes, and exits with 9 if that is wrong."""

import json
import os
import select
import sys
import time

from acts import ACTS, BAD_AGE, risk

behaviour = sys.argv[1]
if behaviour.startswith("always-"):
    ACTS[behaviour.removeprefix("always-")]()
start = json.loads(sys.stdin.readline())
print('{"type": "ready"}', flush=True)
last, ended, answered = {}, set(), 0
for line in sys.stdin:
    message = json.loads(line)
    ended.update(message["ended"])
    rows = [dict(zip(start["variables"], row, strict=True)) for row in message["values"]]
    stays = message["stays"]
    early = select.select([0], [], [], 0.002 if behaviour == "honest" else 0)[0]
    if early or len(set(stays)) < len(stays) or ended & set(stays):
        os._exit(9)
    for stay, row in zip(stays, rows, strict=True):
        if row["ICULOS"] != last.get(stay, row["ICULOS"] - 1) + 1:
            os._exit(9)
        last[stay] = row["ICULOS"]
    if behaviour == "honest" and last.keys() != ended | set(stays):
        os._exit(9)
    reply = {"risk": [risk(row["ICULOS"], row["Age"]) for row in rows]}
    for n, row in enumerate(rows):
        if row["Age"] == BAD_AGE and row["ICULOS"] == 5:
            ACTS.get(behaviour, lambda: None)()
            if behaviour == "few":
                reply["risk"].pop()
            if behaviour == "alert":
                reply["alert"] = [2 if other == n else 0 for other in range(len(rows))]
            if behaviour in ("nan", "range", "text"):
                reply["risk"][n] = {"nan": float("nan"), "range": 1.5, "text": "0.5"}[behaviour]
    if behaviour == "tires" and (answered := answered + len(rows)) > 120:
        ACTS["crash"]()
    if behaviour == "recants":  # alerts while it has company, and never after a restart
        reply["risk"] = [float(len(rows) > 1)] * len(rows)
        if len(rows) > 1 and rows[0]["ICULOS"] == 4:
            ACTS["crash"]()
    if behaviour == "slow":
        time.sleep(0.02)
    print(json.dumps(reply), flush=True)
