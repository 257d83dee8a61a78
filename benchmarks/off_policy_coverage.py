"""Bias and coverage of the off-policy estimates, on simulated logs whose true values are known.

In icu-sepsis the state is all there is. In the synthetic cohort no treatment changes an outcome, so
every agent's true value is the survival of such stays, and any other estimate is confounded.
"""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from common import report
from scipy.special import expit

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.metrics.icu_sepsis_logs import IcuSepsis
from wardproof.cohort.icu.synthetic import synthetic_cohort
from wardproof.cohort.icu.synthetic_care import synthetic_care
from wardproof.environment.charts import carried
from wardproof.environment.outcomes import decisions
from wardproof.environment.policies import at_random
from wardproof.metrics.off_policy import Reweighted
from wardproof.metrics.resampling import resample
from wardproof.schemas.actions import Actions
from wardproof.schemas.base import Floats
from wardproof.schemas.care import Care
from wardproof.schemas.stays import Stays

Trial = tuple[str, float, Reweighted]  # the setting, the truth and the log
LOGS = {1000: 100, 5000: 40, 20_000: 16}  # by their episodes
SHARES = (0.1, 0.2, 0.35, 1)  # of decisions that are the optimal policy's
COHORTS = {2000: 40, 20_000: 10}
RESAMPLES = 200


def icu_sepsis(scale: float) -> Iterator[Trial]:
    world = IcuSepsis()
    print(
        f"clinicians {world.value(world.clinicians):.4f}, optimal {world.value(world.optimal):.4f}"
    )
    targets = {x: (world.between(x), world.value(world.between(x))) for x in SHARES}
    for episodes, logs in LOGS.items():
        for seed in range(round(logs * scale)):
            log = world.log(episodes, seed=[episodes, seed])
            for share, (policy, truth) in targets.items():
                for name, known in (("known", world.clinicians[log.states]), ("estimated", None)):
                    setting = f"{episodes:,} episodes, {share:.0%} optimal ({truth:.4f}), {name}"
                    yield setting, truth, Reweighted.of(log, policy[log.states], known)


def agents(stays: Stays, care: Care, seed: int) -> dict[str, Actions]:
    idle, pressure = Actions.idle(len(care.given)), carried(stays.timeline, stays.values["MAP"])[0]
    fluids = 0.6 * expit((62 - np.nan_to_num(pressure, nan=78)) / 4)
    pressors = np.where(care.given > 1, 0.9, fluids / 8)
    chances = np.column_stack(
        [x * y for y in (1 - pressors, pressors) for x in (1 - fluids, fluids)]
    )
    drawn = np.random.default_rng(seed).multinomial(1, chances).argmax(axis=1)
    return {
        "never treats": idle,
        "fluids under 60 mmHg": replace(idle, treatments=(pressure < 60) * 1),
        "near the clinicians": replace(idle, treatments=drawn, probabilities=chances),
        "random": at_random(len(care.given), seed),
    }


def cohort(size: int, seed: int) -> tuple[Stays, Care]:
    stays, labels = synthetic_cohort(size, seed=seed)
    return stays, synthetic_care(stays, labels, seed=seed)


def synthetic(scale: float) -> Iterator[Trial]:
    truth = 1 - float(np.mean([cohort(20_000, seed)[1].died for seed in range(24)]))
    print(f"survival {truth:.4f}, in 480,000 other stays")
    for size, cohorts in COHORTS.items():
        for seed in range(size, size + round(cohorts * scale)):
            stays, care = cohort(size, seed)
            for (name, actions), hours in product(agents(stays, care, seed).items(), (6, 24)):
                log, target = decisions(stays.timeline, stays.values, care, actions, horizon=hours)
                yield f"{size:,} stays, {hours} hours, {name}", truth, Reweighted.of(log, target)


def judged(truth: float, weighed: Reweighted, seed: int) -> Floats:
    """Return each estimator's error, and if its interval covers: as drawn, and as widened."""
    draws = resample(
        weighed.estimators(seed=seed), weighed.log.patient_ids, resamples=RESAMPLES, seed=seed
    )
    drawn = [x["value"].estimate() for x in draws.values()]
    given = list(map(weighed.widened, drawn))
    covered = ([x.low <= truth <= x.high for x in own] for own in (drawn, given))
    return np.array([[x.value - truth for x in drawn], *covered, [x.high - x.low for x in given]])


def main() -> None:
    asked = argparse.ArgumentParser(description=__doc__)
    asked.add_argument("world", choices=("icu-sepsis", "synthetic"))
    asked.add_argument("--scale", type=float, default=1, help="times as many logs")
    options = asked.parse_args()
    trials = (synthetic if options.world == "synthetic" else icu_sepsis)(options.scale)
    sizes, obstacles, given = defaultdict(list), defaultdict(Counter), defaultdict(list)
    for seed, (setting, truth, weighed) in enumerate(trials):
        sizes[setting].append(weighed.effective_patients())
        obstacles[setting][(obstacle := weighed.obstacle()) or "given"] += 1
        if not obstacle:
            given[setting].append(judged(truth, weighed, seed))
    print("Each pair is weighted importance sampling, then doubly robust.")
    for setting, counts in obstacles.items():
        print(f"{setting}: median ESS {np.median(sizes[setting]):,.0f}; {dict(counts)}")
        if setting in given:
            bias, drawn, widened, width = np.mean(given[setting], axis=0)
            print(
                f"    bias {bias.round(4)}, covered {widened.round(2)} ({drawn.round(2)} before "
                f"widening), width {width.round(3)}"
            )
    every = [x for own in given.values() for x in own]
    _, drawn, widened, _ = np.mean(every, axis=0)
    for n, name in enumerate(("weighted importance sampling", "doubly robust")):
        found = f"{widened[n]:.1%} of {len(every)} ({drawn[n]:.1%} before widening)"
        report(name, found, "90% or more", widened[n] >= 0.9)


if __name__ == "__main__":
    main()
