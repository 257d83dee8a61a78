"""Steps a second in process, resets included, beside the icu-sepsis package in the same run."""

import argparse
import random
import statistics
import subprocess
import time

from common import report

from wardproof.schemas.ehr.agent import LABS, TREATMENTS, Action
from wardproof.tasks.agent.environment.env import Episodes, SepsisEnvironment
from wardproof.tasks.agent.serve import default_cohort, practice_pairs, whole_stays

STEPS = 30_000
ROUNDS = 5
# Without Gymnasium's checking wrappers, which would slow it.
PEER = """
import random, sys, time
import icu_sepsis
env, rng = icu_sepsis.icu_sepsis_flat(), random.Random(0)
actions = [rng.randrange(env.action_space.n) for _ in range(int(sys.argv[1]))]
start = time.process_time()
env.reset(seed=0)
for action in actions:
    if any(env.step(action)[2:4]):
        env.reset()
print(len(actions) / (time.process_time() - start))
"""


def our_speed(episodes: Episodes) -> float:
    """Return our steps per CPU second. Each action is made and checked inside the timed loop."""
    rng = random.Random(0)
    environment = SepsisEnvironment(episodes)
    actions = [
        {
            "action_type": rng.choice(["request_lab", "request_treatment", "monitor"]),
            "suspect_sepsis": rng.random() < 0.5,
            "lab_type": rng.choice(LABS),
            "treatment_type": rng.choice(TREATMENTS),
        }
        for _ in range(STEPS)
    ]
    start = time.process_time()
    environment.reset(seed=0, task="hard")
    for step, fields in enumerate(actions):
        if environment.step(Action.model_validate(fields)).done:
            environment.reset(seed=step, task="hard")
    return STEPS / (time.process_time() - start)


def peer_speed(python: str) -> float:
    """Return the steps per CPU second of icu-sepsis, run by this Python."""
    process = subprocess.run([python, "-c", PEER, str(STEPS)], capture_output=True, text=True)
    if process.returncode:
        raise SystemExit(process.stderr)
    return float(process.stdout.split()[-1])


def main() -> None:
    """Compare the median speed of each mode with the peer's."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the Python of a venv that has icu-sepsis")
    python = parser.parse_args().python
    cohort, labels = default_cohort()
    modes = {"Without rewards": whole_stays(cohort), "Practice": practice_pairs(cohort, labels)}
    rounds = [(peer_speed(python), *map(our_speed, modes.values())) for _ in range(ROUNDS)]
    peer, *speeds = map(statistics.median, zip(*rounds, strict=True))
    for name, speed in zip(modes, speeds, strict=True):
        measured = (
            f"{speed:,.0f} steps a CPU second, {speed / peer:.2f} times icu-sepsis's {peer:,.0f}"
        )
        report(name, measured, "at least 1", speed >= peer)


if __name__ == "__main__":
    main()
