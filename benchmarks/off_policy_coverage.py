"""Bias and coverage of the off-policy estimates, on simulated logs whose true values are known.

icu-sepsis: the state is all there is.
synthetic: no treatment changes an outcome, so every agent's true value is the survival of such
    stays, and any other estimate is confounded.
real: the challenge's real charts, with simulated care and deaths. Clinicians answer several signs,
    in ways that our model of them has no terms for, and fluids at a low pressure save lives.
hidden: the same, but clinicians also know who is frail, which no chart shows. Frailty
    multiplies the odds of death by 2.7, and each hour's odds of treatment by `--frailty-odds`.
"""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from common import archives, parser
from scipy.special import expit
from tails import Tails

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.tasks.agent.metrics.icu_sepsis_logs import IcuSepsis
from wardproof.catalog.ehr_cohorts import find_cohort, import_cohort, load_cohort
from wardproof.catalog.session import Session
from wardproof.cohort.ehr.synthetic import synthetic_cohort
from wardproof.cohort.ehr.synthetic_care import synthetic_care
from wardproof.schemas.base import Floats, Ints
from wardproof.schemas.ehr.agent import FLUIDS, VARIABLES, VASOPRESSORS
from wardproof.schemas.ehr.care import Care
from wardproof.schemas.ehr.stays import Stays
from wardproof.tasks.agent.environment.observations import carry_forward
from wardproof.tasks.agent.metrics.off_policy import policy_value
from wardproof.tasks.agent.metrics.survival import HORIZON, ClinicianPractice
from wardproof.tasks.agent.metrics.trajectories import Trajectories
from wardproof.tasks.agent.schemas.actions import Actions

# The setting, the truth, and the log with the target's and the clinicians' chances.
Trial = tuple[str, float, tuple[Trajectories, Floats, Floats | None]]
LOGS = {1000: 100, 5000: 40, 20_000: 10}  # by their episodes
SHARES = (0.1, 0.2, 0.35)  # of decisions that are the optimal policy's
COHORTS = {2000: 100, 20_000: 10}
RESAMPLES = 200
SYNTHETIC_SURVIVAL = 0.9275  # in the 480,000 stays of 24 cohorts of 20,000, with seeds 0 to 23
ESTIMATORS = ("weighted_importance_sampling", "doubly_robust")


def icu_sepsis_trials(sizes: dict[int, int]) -> Iterator[Trial]:
    """Yield trials from icu-sepsis, with the clinicians' policy both known and estimated."""
    world = IcuSepsis()
    targets = {share: (world.between(share), world.value(world.between(share))) for share in SHARES}
    for episodes, logs in sizes.items():
        for seed in range(logs):
            log = world.log(episodes, seed=[episodes, seed])
            for share, (policy, true_value) in targets.items():
                for name, known in (("known", world.clinicians[log.states]), ("estimated", None)):
                    setting = (
                        f"{episodes:,} episodes, {share:.0%} optimal ({true_value:.4f}), {name}"
                    )
                    yield setting, true_value, (log, policy[log.states], known)


def agent_actions(stays: Stays, care: Care, seed: int) -> dict[str, Actions]:
    """Return the actions of three agents on these stays, by the agent's name."""
    idle = Actions.idle(len(care.given))
    pressure = carry_forward(stays.timeline, stays.values["MAP"])[0]
    fluids = 0.6 * expit((62 - np.nan_to_num(pressure, nan=78)) / 4)
    pressors = np.where(care.given > 1, 0.9, fluids / 8)
    chances = np.column_stack(
        [
            fluids_chance * pressor_chance
            for pressor_chance in (1 - pressors, pressors)
            for fluids_chance in (1 - fluids, fluids)
        ]
    )
    treatments = np.random.default_rng(seed).multinomial(1, chances).argmax(axis=1)
    return {
        "never treats": idle,
        "fluids under 60 mmHg": replace(idle, treatments=(pressure < 60) * 1),
        "near the clinicians": replace(idle, treatments=treatments, probabilities=chances),
    }


def cohort_with_care(size: int, seed: int) -> tuple[Stays, Care]:
    """Return synthetic stays, and the care that they were given."""
    stays, labels = synthetic_cohort(size, seed=seed)
    return stays, synthetic_care(stays, labels, seed=seed)


def synthetic_trials(cohorts: dict[int, int]) -> Iterator[Trial]:
    """Yield a trial for each agent on each synthetic cohort."""
    for size, count in cohorts.items():
        for seed in range(size, size + count):
            stays, care = cohort_with_care(size, seed)
            practice = ClinicianPractice.of(stays.timeline, stays.values, care)
            for name, actions in agent_actions(stays, care, seed).items():
                yield f"{size:,} stays, {name}", SYNTHETIC_SURVIVAL, practice.with_agent(actions)


class Ward:
    """Real charts, with simulated clinicians and risks of death. Frailty is in no chart."""

    def __init__(self, stays: Stays, frail: Floats, frailty_seen: float) -> None:
        self.stays = stays
        timeline = stays.timeline
        pressure, pulse, lactate = (
            np.nan_to_num(carry_forward(timeline, stays.values[name])[0], nan=usual)
            for name, usual in (("MAP", 80), ("HR", 85), ("Lactate", 1.2))
        )
        self._low = pressure < 65
        shock = expit((63 - pressure) / 4) + 0.6 * expit((pulse / pressure - 1.4) * 6)
        shock += 0.3 * (lactate > 3)
        self._worry = 2.2 * shock + frailty_seen * frail[timeline.stay_of_row]
        ages = np.nan_to_num(stays.values["Age"][timeline.starts], nan=62)
        self._log_odds = -2.8 + 2.5 * timeline.total(shock) / timeline.lengths
        self._log_odds += 0.02 * (ages - 62) + frail
        step = np.arange(timeline.n_rows) - timeline.starts[timeline.stay_of_row]
        self._decided = step < np.minimum(timeline.lengths - 1, HORIZON)[timeline.stay_of_row]

    def risk(self, chosen: Ints) -> Floats:
        """Return each stay's risk of death under these treatments.

        Each hour of fluids at a low pressure lowers the odds of death by 15%, up to five.
        """
        helped = self.stays.timeline.total(self._decided & self._low & (chosen & FLUIDS > 0))
        return expit(self._log_odds + np.log(0.85) * np.minimum(helped, 5))

    def care(self, rng: np.random.Generator) -> Care:
        """Simulate the clinicians' treatments hour by hour, and then who dies."""
        timeline = self.stays.timeline
        given = np.zeros(timeline.n_rows, np.int64)
        for step in range(1, HORIZON + 1):
            rows = timeline.starts[timeline.lengths > step] + step
            worry = self._worry[rows - 1]
            running = given[rows - 1] & VASOPRESSORS > 0
            fluids = rng.random(len(rows)) < expit(worry - 4.3)
            pressors = rng.random(len(rows)) < expit(worry - 6.5 + 8 * running)
            given[rows] = FLUIDS * fluids + VASOPRESSORS * pressors
        return Care(given, (rng.random(len(timeline)) < self.risk(np.roll(given, -1))) * 1.0)


def real_trials(population: Stays, frailty_seen: float, cohorts: dict[int, int]) -> Iterator[Trial]:
    """Yield a trial for each agent on each cohort of real charts.

    Each cohort is drawn with replacement, so the true value is the one on all the stays.
    """
    frail = (np.random.default_rng(0).random(len(population.timeline)) < 0.2) * 1.0
    ward = Ward(population, frail, frailty_seen)
    actions_by_agent = agent_actions(population, ward.care(np.random.default_rng(1)), 1)
    true_values = {
        name: 1 - ward.risk(actions.treatments).mean() for name, actions in actions_by_agent.items()
    }
    for size, count in cohorts.items():
        for seed in range(count):
            rng = np.random.default_rng([size, seed, 2])
            indices = rng.integers(len(population.timeline), size=size)
            rows = population.timeline.rows(indices)
            ids = np.arange(size).astype(str)
            timeline = replace(population.timeline.take(indices), stay_ids=ids, patient_ids=ids)
            stays = Stays(
                timeline,
                {variable: population.values[variable][rows] for variable in VARIABLES},
                {},
            )
            care = Ward(stays, frail[indices], frailty_seen).care(rng)
            practice = ClinicianPractice.of(timeline, stays.values, care)
            for name, actions in agent_actions(stays, care, seed).items():
                setting = f"{size:,} stays, {name} ({true_values[name]:.4f})"
                yield setting, true_values[name], practice.with_agent(actions)


def sizes_of(options: argparse.Namespace) -> dict[int, int]:
    """Return how many logs to simulate, by their size."""
    counts = LOGS if options.world == "icu-sepsis" else COHORTS
    return {
        size: round(count * options.scale)
        for size, count in counts.items()
        if options.size in (None, size)
    }


def main() -> None:
    """Print each estimator's bias and coverage, for each setting of the chosen world."""
    argument_parser = parser(__doc__)
    argument_parser.add_argument("world", choices=("icu-sepsis", "synthetic", "real", "hidden"))
    argument_parser.add_argument("--scale", type=float, default=1, help="times as many logs")
    argument_parser.add_argument(
        "--size", type=int, choices=sorted(LOGS | COHORTS), help="only this one"
    )
    argument_parser.add_argument(
        "--frailty-odds", type=float, default=np.e, help="in the world hidden"
    )
    options = argument_parser.parse_args()
    world = synthetic_trials if options.world == "synthetic" else icu_sepsis_trials
    if options.world in ("real", "hidden"):
        session = Session(options.workspace)
        if not session.workspace.find("cohort", name="both"):
            import_cohort(session, archives(options.data), "both")
        stays = load_cohort(session, find_cohort(session, "both")).stays
        frailty_seen = np.log(options.frailty_odds) if options.world == "hidden" else 0
        world = partial(real_trials, stays, frailty_seen)
    effective_sizes = defaultdict(list)
    obstacles = defaultdict(Counter)
    tails = defaultdict(Tails)
    for seed, (setting, true_value, logged) in enumerate(world(sizes_of(options))):
        value = policy_value(*logged, resamples=RESAMPLES, seed=seed)
        effective_sizes[setting].append(value.effective_sample_size)
        obstacles[setting][value.not_estimable or "given"] += 1
        for name in ESTIMATORS:
            tails[setting, name].add(getattr(value, name), true_value)
    for setting, counts in obstacles.items():
        print(f"{setting}: median ESS {np.median(effective_sizes[setting]):,.0f}; {dict(counts)}")
        for name in ESTIMATORS:
            tails[setting, name].report(f"    {name}")


if __name__ == "__main__":
    main()
