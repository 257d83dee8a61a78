"""How often a 95% interval from 300 weighted reads covers the value on all 40,336 stays.

No clinician has read these stays, so each scenario simulates what readers would say of all of
them. The rule is the files' own label, and the flag is any alert by reference-weibull.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from common import parser, reference_runs, report

from wardproof.annotation.simulated import overturned
from wardproof.metrics import sampling
from wardproof.metrics.assembly import estimate_of
from wardproof.metrics.resampling import Statistic
from wardproof.metrics.scorecard import Group
from wardproof.metrics.sepsis import SepsisStatistic
from wardproof.pipeline import cohorts
from wardproof.pipeline.cohorts import Cohort
from wardproof.pipeline.sampling import Drawn, draw_sample, expected_widths, headline, sampled
from wardproof.pipeline.scope import Scope, scope_of
from wardproof.pipeline.session import Session
from wardproof.schemas.labels import Labels
from wardproof.schemas.plan import Plan
from wardproof.schemas.stays import Answers, Timeline

METRICS = (
    *("utility", "hourly.auroc", "hourly.recall", "hourly.precision", "hourly.auprc"),
    *("stay.time_matched_auroc", "stay.recall", "stay.precision"),
)
FLAG, READS = "reference-weibull", 300


def scenarios(timeline: Timeline, rule: Labels, vitals: Answers) -> Iterator[tuple[str, Labels]]:
    rng = np.random.default_rng(1)
    yield "15% of septic stays and 2% of others overturned", overturned(timeline, rule, rng)
    # Readers go by the chart, as a model does that had no part in the strata.
    peak = np.maximum.reduceat(vitals.risk, timeline.starts)
    at_peak = np.where(vitals.risk == peak[timeline.stay_of_row], timeline.hours, 0)
    onset, rank = np.maximum.reduceat(at_peak, timeline.starts) + 2, peak.argsort().argsort()
    ill = rank / len(rank)
    turned = rng.random(len(rank)) < np.where(rule.septic, 0.5 * (1 - ill), 0.12 * ill**3)
    moved = rule.onset_hours + rng.integers(-3, 4, len(rank))
    onsets = np.where(turned, np.where(rule.septic, np.nan, onset), moved)
    yield (
        "overturned by how ill the vital signs look",
        replace(rule, onset_hours=onsets, onset_known=~np.isnan(onsets)),
    )
    yield "the rule is always right", rule


def in_groups(cohort: Cohort, truth: Labels, drawn: Drawn, samples: int) -> None:
    """Pool the sites, units, sexes and age bands, by how many of their reads were septic."""

    def build(scope: Scope) -> dict[tuple[str, Group], Statistic]:
        whole = {
            x: SepsisStatistic.of(scope.truth, scope.answers(y)) for x, y in drawn.models.items()
        }
        return {
            (x, group): y.within(own)
            for x, y in whole.items()
            for group, own in scope.groups.items()
        }

    full = scope_of(cohort, truth, Plan(resamples=0))
    true, hits = full.resample(build(full), build), defaultdict(list)
    for seed in range(samples):
        read = sampling.draw(drawn.strata, READS, np.random.default_rng([seed, 5]))
        scope = scope_of(cohort, sampled(truth, drawn.strata, read), Plan(seed=seed, resamples=400))
        for key, own in scope.resample(build(scope), build, lambda key: key[1]).items():
            size = (
                "10 to 24" if scope.truth.septic[scope.groups[key[1]]].sum() < 25 else "25 or more"
            )
            for metric in METRICS:
                if (x := estimate_of(metric, own[metric])).low is not None:
                    hits[size, metric].append(x.low <= true[key][metric].value <= x.high)
    for (size, metric), own in sorted(hits.items()):
        report(
            f"{metric}, {size} septic reads",
            f"{np.mean(own):.1%}",
            "90% or more",
            np.mean(own) >= 0.9,
        )


def main() -> None:
    asked = parser(__doc__)
    asked.add_argument("--samples", type=int, default=1000)
    asked.add_argument("--pseudo-stays", type=float, default=sampling.PSEUDO_STAYS)
    asked.add_argument("--groups", action="store_true", help="in subgroups, for the first scenario")
    options = asked.parse_args()
    stays, rule, models = reference_runs(options.data, options.workspace)
    session = Session(options.workspace)
    cohort = cohorts.load_cohort(session, cohorts.find_cohort(session, "both"))
    drawn = draw_sample(session, cohort, READS, "source", FLAG, 0)
    print("Strata:", [(x.stays, x.drawn) for x in drawn.sample.strata])
    foreseen = expected_widths(cohort, drawn)
    sampling.PSEUDO_STAYS = options.pseudo_stays
    for name, truth in scenarios(stays.timeline, rule, models["reference-vitals"]):
        if options.groups:
            in_groups(cohort, truth, drawn, options.samples)
            return
        full = headline(cohort, truth, models, METRICS, Plan(subgroups=(), resamples=0))
        found = defaultdict(list)
        for seed in range(options.samples):
            read = sampling.draw(drawn.strata, READS, np.random.default_rng([seed, 5]))
            labels, plan = sampled(truth, drawn.strata, read), Plan(subgroups=(), seed=seed)
            for model, own in headline(cohort, labels, models, METRICS, plan).items():
                for metric, x in own.items():
                    found[metric, model].append([x.low, x.value, x.high])
        print(f"\nScenario: {name} ({truth.septic.mean():.1%} septic)")
        for (metric, model), rows in sorted(found.items()):
            (low, value, high), true = np.array(rows, float).T, full[model][metric].value
            share, width = np.mean((low <= true) & (true <= high)), np.nanmedian(high - low)
            said = f"{share:.1%}, bias {np.nanmean(value) - true:+.3f}, width {width:.3f}"
            if metric in foreseen[model]:
                said += f" (foreseen {foreseen[model][metric]:.3f})"
            report(f"{metric} {model}", said, "90% or more", share >= 0.9)


if __name__ == "__main__":
    main()
