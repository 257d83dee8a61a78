"""A template for an agent. Put yours in `Episode`, and leave `main` as it is."""

import json
import sys
from collections import defaultdict
from typing import Any


class Episode:
    """What the agent remembers of one ICU stay. This example is no medical advice."""

    def __init__(self) -> None:
        self.hours_unwell = 0

    def act(self, observation: dict[str, Any]) -> dict[str, Any]:
        """Return this hour's action. A value that was never recorded is None."""
        self.hours_unwell = self.hours_unwell + 1 if observation["severity_proxy"] >= 3 else 0
        labs = observation["labs"]
        pressure = observation["vitals"]["MAP"]
        suspects = self.hours_unwell >= 2 or (labs.get("lactate") or 0) > 2
        if self.hours_unwell and "lactate" not in labs:
            action = {"action_type": "request_lab", "lab_type": "lactate"}
        elif suspects and pressure is not None and pressure < 65:
            action = {"action_type": "request_treatment", "treatment_type": "fluids"}
        else:
            action = {"action_type": "monitor"}
        return {**action, "suspect_sepsis": suspects}


def main() -> None:
    """Answer each of wardproof's messages with one action for each episode."""
    replies = sys.stdout
    sys.stdout = sys.stderr  # a stray print must not pass for a reply
    sys.stdin.readline()
    print(json.dumps({"type": "ready"}), file=replies, flush=True)
    episodes: dict[str, Episode] = defaultdict(Episode)
    for line in sys.stdin:
        message = json.loads(line)
        for episode_id in message["ended"]:
            del episodes[episode_id]
        steps = zip(message["episodes"], message["observations"], strict=True)
        actions = [episodes[episode_id].act(observation) for episode_id, observation in steps]
        print(json.dumps({"actions": actions}), file=replies, flush=True)


if __name__ == "__main__":
    main()
