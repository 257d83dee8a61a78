"""How often a 95% interval from 2,000 stays covers the value on all 40,336.

Samples are drawn with replacement, so that the full data are the population.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
from common import parser, reference_runs, report

from wardproof.metrics.assembly import estimate_of
from wardproof.metrics.baselines import clock
from wardproof.metrics.resampling import resample
from wardproof.metrics.sepsis import SepsisStatistic
from wardproof.metrics.truth import Truth
from wardproof.schemas.base import Ints
from wardproof.schemas.figures import Estimate
from wardproof.schemas.labels import Labels
from wardproof.schemas.plan import Plan
from wardproof.schemas.stays import Answers, Timeline

METRICS = ("hourly.auroc", "hourly.auprc", "utility", "stay.time_matched_auroc")
STAYS = 2000


def estimates(
    timeline: Timeline, labels: Labels, models: dict[str, Answers], drawn: Ints, plan: Plan
) -> dict[tuple[str, str], Estimate]:
    patients, rows = np.arange(len(drawn)).astype(str), timeline.rows(drawn)
    truth = Truth(replace(timeline.take(drawn), patient_ids=patients), labels.take(drawn), plan)
    statistics = {name: SepsisStatistic.of(truth, x.take(rows)) for name, x in models.items()}
    draws = resample(statistics, patients, resamples=plan.resamples, seed=plan.seed)
    return {(name, x): estimate_of(x, draws[name][x]) for name in models for x in METRICS}


def main() -> None:
    asked = parser(__doc__)
    asked.add_argument("--samples", type=int, default=1000)
    options = asked.parse_args()
    stays, labels, models = reference_runs(options.data, options.workspace)
    models["clock"], timeline = clock(stays), stays.timeline
    full = estimates(timeline, labels, models, np.arange(len(timeline)), Plan(resamples=0))
    covered: Counter[tuple[str, str]] = Counter()
    for seed in range(options.samples):
        drawn = np.random.default_rng([seed, 2]).integers(len(timeline), size=STAYS)
        for key, x in estimates(timeline, labels, models, drawn, Plan(seed=seed)).items():
            covered[key] += x.low is not None and x.low <= full[key].value <= x.high
    del covered["clock", "stay.time_matched_auroc"]  # it is 0.5 in every sample
    for (name, metric), hits in covered.items():
        share = hits / options.samples
        report(f"{name} {metric}", f"{share:.1%}", "90% to 98%", 0.9 <= share <= 0.98)


if __name__ == "__main__":
    main()
