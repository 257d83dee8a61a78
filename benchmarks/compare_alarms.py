"""How often `compare` raises a concern when nothing has changed, and how its intervals cover.

Cohorts are drawn with replacement from hospital A, which is thus the population. The two versions
are one score with noise of its own for each, so neither is better.
"""

from argparse import Namespace
from collections import Counter
from dataclasses import replace

import numpy as np
from common import archives, parser

from wardproof.cohort.ehr.physionet import read_cohort
from wardproof.metrics import drift, trends
from wardproof.metrics.assembly import estimate_of
from wardproof.metrics.bootstrap import BootstrapSamples, resample
from wardproof.metrics.comparison import simultaneous_intervals
from wardproof.schemas.base import Floats, Ints
from wardproof.schemas.ehr.stays import Predictions, Timeline
from wardproof.schemas.metrics import Estimate
from wardproof.tasks.risk.metrics.baselines import BASELINES
from wardproof.tasks.risk.metrics.headline import SepsisStatistic
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.plan import RiskPlan

RATE = "hourly.alert_rate"
METRICS = ("utility", "hourly.auroc", "stay.time_matched_auroc", RATE)
MARGIN = 0.02


class Hospital:
    """Hospital A as a population, from which cohorts are drawn and scored."""

    def __init__(self, options: Namespace) -> None:
        self.stays, self.labels = read_cohort(archives(options.data)[:1])
        self.values = dict(self.stays.values)
        self.score = BASELINES["sirs"].predict(self.stays).risk
        self.plan = RiskPlan(resamples=options.resamples)
        self.rng = np.random.default_rng(8)

    def cohort(self, size: int) -> tuple[Ints, Timeline]:
        """Draw stays with replacement, and return their indices and their timeline."""
        indices = self.rng.integers(len(self.stays.timeline), size=size)
        timeline = self.stays.timeline.take(indices)
        return indices, replace(timeline, patient_ids=np.arange(size).astype(str))

    def metric_samples(
        self, indices: Ints, timeline: Timeline, versions: int
    ) -> list[dict[str, BootstrapSamples]]:
        """Return the bootstrap samples of each metric, for each noisy version of the score."""
        reference = ReferenceStandard(timeline, self.labels.take(indices), self.plan)
        score = self.score[self.stays.timeline.rows(indices)]
        statistics = {}
        for version in range(versions):
            noise = self.rng.normal(size=len(indices))[timeline.stay_of_row]
            risk = (score + 0.1 * (noise + self.rng.normal(size=len(score)))).round(2)
            statistics[version] = SepsisStatistic.of(reference, Predictions(risk, risk >= 0.6))
        samples = resample(statistics, timeline.patient_ids, resamples=self.plan.resamples, seed=0)
        return list(samples.values())

    def has_drifted(self, *cohorts: tuple[Ints, Timeline]) -> bool:
        """Return whether the drift check flags any input between these cohorts."""
        selections = [
            (timeline, self.stays.timeline.rows(indices)) for indices, timeline in cohorts
        ]

        def input_has_drifted(values: Floats) -> bool:
            measured = (
                drift.VariableSummary.of(timeline, values[rows]) for timeline, rows in selections
            )
            return drift.numeric_drift(*measured).drifted

        return any(map(input_has_drifted, self.values.values()))


def holds_zero(change: Estimate | None) -> bool:
    """Return whether a change's interval contains 0, or there is no interval."""
    return change is None or change.low is None or change.low <= 0 <= change.high


def trial(hospital: Hospital, size: int) -> dict[str, bool]:
    """Draw three cohorts, and return which concerns were raised and which intervals held 0."""
    cohorts = [hospital.cohort(size) for _ in range(3)]
    old, new = hospital.metric_samples(*cohorts[0], 2)
    later = [hospital.metric_samples(*cohort, 1)[0] for cohort in cohorts[1:]]
    estimates = {
        metric: [estimate_of(metric, samples[metric]) for samples in (old, *later)]
        for metric in METRICS
    }
    differences = [new[metric] - old[metric] for metric in METRICS]
    paired = dict(zip(METRICS, simultaneous_intervals(differences), strict=True))
    unpaired = trends.unpaired_changes(
        {metric: (series[0], series[-1]) for metric, series in estimates.items()}
    )
    outcomes = {"drift, any input": hospital.has_drifted(cohorts[0], cohorts[-1])}
    for kind, changes in (("paired", paired), ("unpaired", unpaired)):
        outcomes[f"{kind}: worse"] = any(
            trends.has_fallen(changes[metric], MARGIN) for metric in METRICS[:-1]
        )
        outcomes[f"{kind}: alert_rate"] = trends.has_moved(changes[RATE], estimates[RATE][0])
        outcomes[f"{kind}: all four intervals hold 0"] = all(map(holds_zero, changes.values()))
    for metric in METRICS:
        outcomes[f"the slope of {metric} holds 0"] = holds_zero(trends.slope(estimates[metric]))
    return outcomes


def main() -> None:
    """Print the share of trials with each outcome, for each size of cohort."""
    argument_parser = parser(__doc__)
    argument_parser.add_argument("--trials", type=int, default=400)
    argument_parser.add_argument("--resamples", type=int, default=200)
    argument_parser.add_argument("--stays", type=int, nargs="+", default=[300, 2000])
    options = argument_parser.parse_args()
    hospital = Hospital(options)
    for size in options.stays:
        counts = Counter[str]()
        for _ in range(options.trials):
            counts.update({name: int(happened) for name, happened in trial(hospital, size).items()})
        for name, count in counts.items():
            print(f"{size:,} stays, {name}: {count / options.trials:.1%}", flush=True)


if __name__ == "__main__":
    main()
