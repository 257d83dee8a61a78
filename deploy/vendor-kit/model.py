"""A template for the `hourly` contract. Put your model in `Stay`, and leave `main` as it is."""

import json
import sys


class Stay:
    """What the model remembers of one ICU stay. This example follows the shock index."""

    def __init__(self) -> None:
        self.latest = {"HR": 80.0, "SBP": 120.0}

    def next_hour(self, values: dict[str, float | None]) -> float:
        """Return a risk from 0 to 1. A value is None if it was not recorded in this hour."""
        self.latest |= {name: value for name, value in values.items() if value is not None}
        shock_index = max(self.latest["HR"], 0) / max(self.latest["SBP"], 1)
        return shock_index / (1 + shock_index)


def main() -> None:
    """Answer each of wardproof's messages with one risk for each stay."""
    replies = sys.stdout
    sys.stdout = sys.stderr  # a stray print must not pass for a reply
    variables = json.loads(sys.stdin.readline())["variables"]
    print(json.dumps({"type": "ready"}), file=replies, flush=True)
    stays: dict[str, Stay] = {}
    for line in sys.stdin:
        message = json.loads(line)
        for stay_id in message["ended"]:
            del stays[stay_id]
        risks = []
        for stay_id, row in zip(message["stays"], message["values"], strict=True):
            if stay_id not in stays:
                stays[stay_id] = Stay()
            risks.append(stays[stay_id].next_hour(dict(zip(variables, row, strict=True))))
        print(json.dumps({"risk": risks}), file=replies, flush=True)


if __name__ == "__main__":
    main()
