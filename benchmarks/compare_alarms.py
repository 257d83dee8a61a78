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
from wardproof.metrics.comparison import simultaneous
from wardproof.schemas.base import Floats, Ints
from wardproof.schemas.ehr.stays import Predictions, Timeline
from wardproof.schemas.metrics import Estimate
from wardproof.tasks.risk.metrics.baselines import BASELINES
from wardproof.tasks.risk.metrics.headline import SepsisStatistic
from wardproof.tasks.risk.metrics.reference import ReferenceStandard
from wardproof.tasks.risk.schemas.plan import RiskPlan

RATE = "hourly.alert_rate"
METRICS, MARGIN = ("utility", "hourly.auroc", "stay.time_matched_auroc", RATE), 0.02


class Hospital:
    def __init__(self, options: Namespace) -> None:
        self.stays, self.labels = read_cohort(archives(options.data)[:1])
        self.values = dict(self.stays.values)
        self.score = BASELINES["sirs"].answer(self.stays).risk
        self.plan, self.rng = RiskPlan(resamples=options.resamples), np.random.default_rng(8)

    def cohort(self, size: int) -> tuple[Ints, Timeline]:
        drawn = self.rng.integers(len(self.stays.timeline), size=size)
        own = self.stays.timeline.take(drawn)
        return drawn, replace(own, patient_ids=np.arange(size).astype(str))

    def figures(
        self, drawn: Ints, timeline: Timeline, versions: int
    ) -> list[dict[str, BootstrapSamples]]:
        truth = ReferenceStandard(timeline, self.labels.take(drawn), self.plan)
        score, statistics = self.score[self.stays.timeline.rows(drawn)], {}
        for n in range(versions):
            noise = self.rng.normal(size=len(drawn))[timeline.stay_of_row]
            risk = (score + 0.1 * (noise + self.rng.normal(size=len(score)))).round(2)
            statistics[n] = SepsisStatistic.of(truth, Predictions(risk, risk >= 0.6))
        found = resample(statistics, timeline.patient_ids, resamples=self.plan.resamples, seed=0)
        return list(found.values())

    def drifted(self, *cohorts: tuple[Ints, Timeline]) -> bool:
        rows = [(own, self.stays.timeline.rows(drawn)) for drawn, own in cohorts]

        def moved(values: Floats) -> bool:
            return drift.of_values(*(drift.Measured.of(x, values[y]) for x, y in rows)).drifted

        return any(map(moved, self.values.values()))


def holds_zero(change: Estimate | None) -> bool:
    return change is None or change.low is None or change.low <= 0 <= change.high


def trial(hospital: Hospital, size: int) -> dict[str, bool]:
    cohorts = [hospital.cohort(size) for _ in range(3)]
    old, new = hospital.figures(*cohorts[0], 2)
    later = [hospital.figures(*x, 1)[0] for x in cohorts[1:]]
    values = {x: [estimate_of(x, own[x]) for own in (old, *later)] for x in METRICS}
    paired = dict(zip(METRICS, simultaneous([new[x] - old[x] for x in METRICS]), strict=True))
    unpaired = trends.unpaired_changes({x: (y[0], y[-1]) for x, y in values.items()})
    found = {"drift, any input": hospital.drifted(cohorts[0], cohorts[-1])}
    for kind, own in (("paired", paired), ("unpaired", unpaired)):
        found[f"{kind}: worse"] = any(trends.has_fallen(own[x], MARGIN) for x in METRICS[:-1])
        found[f"{kind}: alert_rate"] = trends.has_moved(own[RATE], values[RATE][0])
        found[f"{kind}: all four intervals hold 0"] = all(map(holds_zero, own.values()))
    return found | {
        f"the slope of {x} holds 0": holds_zero(trends.slope(values[x])) for x in METRICS
    }


def main() -> None:
    asked = parser(__doc__)
    asked.add_argument("--trials", type=int, default=400)
    asked.add_argument("--resamples", type=int, default=200)
    asked.add_argument("--stays", type=int, nargs="+", default=[300, 2000])
    options = asked.parse_args()
    hospital = Hospital(options)
    for size in options.stays:
        counts = Counter[str]()
        for _ in range(options.trials):
            counts.update({name: int(x) for name, x in trial(hospital, size).items()})
        for name, count in counts.items():
            print(f"{size:,} stays, {name}: {count / options.trials:.1%}", flush=True)


if __name__ == "__main__":
    main()
