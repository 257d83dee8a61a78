"""How often a 95% interval misses the truth on each side, in cohorts with few septic stays.

Cohorts are drawn with replacement from the challenge's 40,336 real stays, weighted to a prevalence,
so the number of septic stays varies, as in a hospital. It prints docs/reference/metrics.md's table.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from common import parser, reference_runs, report

from wardproof.metrics.assembly import estimate_of
from wardproof.metrics.bootstrap import BootstrapSamples, resample
from wardproof.schemas.base import Floats, Ints
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Predictions, Timeline
from wardproof.schemas.metrics import Estimate
from wardproof.tasks.risk.metrics.baselines import clock
from wardproof.tasks.risk.metrics.headline import SepsisStatistic
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.plan import RiskPlan

SAMPLES = {10: 1000, 20: 1000, 50: 500, 150: 300}  # by the septic stays that are expected
PREVALENCES = (0.01, 0.07)
ROWS = {
    "Utility": ["utility"],
    "AUROC by hour": ["hourly.auroc"],
    "AUPRC": ["hourly.auprc"],
    "Recall by hour": ["hourly.recall"],
    "Precision by hour": ["hourly.precision"],
    "AUROC by stay": ["stay.auroc"],
    "Time-matched AUROC": ["stay.time_matched_auroc"],
    "Recall by stay": ["stay.recall"],
    "Precision by stay": ["stay.precision"],
}
OTHERS, DIFFERENCES = "The other 11 figures", "Differences from SIRS"
COMPARED = ("utility", "hourly.auroc", "stay.time_matched_auroc", "stay.recall")
Key = tuple[str, str, str]  # the table's row, the model and the figure


def simulated_strong_model(timeline: Timeline, labels: Labels) -> Predictions:
    """Return a model far better than the bundled ones, made by adding noise to the labels."""
    rng, stay = np.random.default_rng(1), timeline.stay_of_row
    ill = np.nan_to_num(np.clip((timeline.hours - labels.onset_hours[stay] + 12) / 8, 0, 1))
    signal = 2.6 * ill * rng.uniform(0.2, 1.6, len(timeline))[stay]
    noise = 0.8 * rng.normal(size=len(timeline))[stay] + 0.6 * rng.normal(size=timeline.n_rows)
    return Predictions(np.round(1 / (1 + np.exp(3 - signal - noise)), 3), signal + noise > 2.5)


class Study:
    def __init__(self, timeline: Timeline, labels: Labels, models: dict[str, Predictions]) -> None:
        self.timeline, self.labels, self.models = timeline, labels, models

    def chances(self, prevalence: float) -> Floats:
        septic = self.labels.septic
        return np.where(septic, prevalence / septic.sum(), (1 - prevalence) / (~septic).sum())

    def estimates(
        self, drawn: Ints, resamples: int, seed: int, weights: Floats | None = None
    ) -> Iterator[tuple[Key, Estimate]]:
        patients, rows = np.arange(len(drawn)).astype(str), self.timeline.rows(drawn)
        timeline = replace(self.timeline.take(drawn), patient_ids=patients)
        truth = ReferenceStandard(timeline, self.labels.take(drawn), RiskPlan())
        statistics = {x: SepsisStatistic.of(truth, y.take(rows)) for x, y in self.models.items()}
        draws = resample(statistics, patients, weights, resamples=resamples, seed=seed)
        for model, own in draws.items():
            for metric, figure in own.items():
                row = next((x for x, metrics in ROWS.items() if metric in metrics), OTHERS)
                yield (row, model, metric), estimate_of(metric, figure)
            for metric in COMPARED if model != "reference-sirs" else ():
                difference: BootstrapSamples = own[metric] - draws["reference-sirs"][metric]
                yield (DIFFERENCES, model, metric), difference.estimate(-np.inf, np.inf)

    def misses(
        self, septic: int, prevalence: float, samples: int, resamples: int
    ) -> dict[Key, tuple[float, float, float]]:
        """Return the shares of intervals above and below the truth, and of samples with one."""
        everyone, chances = np.arange(len(self.timeline)), self.chances(prevalence)
        truth = dict(self.estimates(everyone, 0, 0, chances * len(everyone)))
        sides = defaultdict(list)
        for seed in range(samples):
            rng = np.random.default_rng([seed, septic, round(prevalence * 100)])
            drawn = rng.choice(everyone, round(septic / prevalence), p=chances)
            for key, x in self.estimates(drawn, resamples, seed):
                if x.low is not None:
                    value = truth[key].value
                    sides[key].append((x.low > value + 1e-9, x.high < value - 1e-9))
        return {key: (*np.mean(x, axis=0), len(x) / samples) for key, x in sides.items()}


def main() -> None:
    asked = parser(__doc__)
    asked.add_argument("--resamples", type=int, default=200)
    asked.add_argument("--share", type=float, default=1, help="of the samples, for a quick look")
    options = asked.parse_args()
    stays, labels, models = reference_runs(options.data, options.workspace)
    models |= {"clock": clock(stays), "strong": simulated_strong_model(stays.timeline, labels)}
    study, table = Study(stays.timeline, labels, models), defaultdict(list)
    for septic, samples in SAMPLES.items():
        for prevalence in PREVALENCES:
            found = study.misses(
                septic, prevalence, round(samples * options.share), options.resamples
            )
            for row in (*ROWS, OTHERS, DIFFERENCES):
                own = np.array([x for key, x in found.items() if key[0] == row])
                table[row].append(f"{own[:, 0].max() * 100:.1f} / {own[:, 1].max() * 100:.1f}")
            worst = max(found, key=lambda key: max(found[key][:2]))
            tail, covered = max(found[worst][:2]), min(1 - x[0] - x[1] for x in found.values())
            usual = np.median([1 - x[0] - x[1] for x in found.values()])
            given = min(x[2] for x in found.values())
            table["Lowest coverage"].append(f"{covered:.1%}")
            table["Median coverage"].append(f"{usual:.1%}")
            table["Fewest cohorts with an interval"].append(f"{given:.0%}")
            report(
                f"{septic} septic stays at {prevalence:.0%}",
                f"covers {covered:.1%} or more; worst side {tail:.1%}, {' '.join(worst[1:])}",
                "90% or more, and 6% at most",
                covered >= 0.9 and tail <= 0.06,
            )
    for row, cells in table.items():
        print(f"| {row} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
