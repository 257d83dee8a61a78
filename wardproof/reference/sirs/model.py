"""The SIRS rule under the `hourly` contract."""

import json
import math
import sys


def criteria_met(latest: dict[str, float]) -> int:
    """A value that was never recorded is NaN, and meets no criterion."""
    return (
        (latest["HR"] > 90)
        + (latest["Temp"] > 38 or latest["Temp"] < 36)
        + (latest["Resp"] > 20 or latest["PaCO2"] < 32)
        + (latest["WBC"] > 12 or latest["WBC"] < 4)
    )


def main() -> None:
    variables = json.loads(sys.stdin.readline())["variables"]
    print(json.dumps({"type": "ready"}), flush=True)
    stays: dict[str, dict[str, float]] = {}
    for line in sys.stdin:
        message = json.loads(line)
        for stay in message["ended"]:
            del stays[stay]
        counts = []
        for stay, row in zip(message["stays"], message["values"], strict=True):
            if stay not in stays:
                stays[stay] = dict.fromkeys(variables, math.nan)
            stays[stay].update(x for x in zip(variables, row, strict=True) if x[1] is not None)
            counts.append(criteria_met(stays[stay]))
        reply = {"risk": [n / 4 for n in counts], "alert": [n >= 2 for n in counts]}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
