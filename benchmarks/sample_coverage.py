"""How often a 95% interval from weighted reads misses the value on all 40,336 stays, by side.

No clinician has read these stays, so each scenario simulates what readers would say of all of
them. The rule is the files' own label, and the flag is any alert by reference-weibull.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from common import parser, reference_runs
from tails import Tails

from wardproof.annotation.chart_review.simulated import overturned
from wardproof.catalog.ehr_cohorts import StayCohort, find_cohort, load_cohort
from wardproof.catalog.session import Session
from wardproof.metrics.assembly import estimate_of
from wardproof.metrics.bootstrap import WHOLE, BootstrapSamples, Group, Statistic
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Predictions, Timeline
from wardproof.tasks.risk.metrics import sampling
from wardproof.tasks.risk.metrics.headline import SepsisStatistic
from wardproof.tasks.risk.population import AnalysisSet, analysis_set
from wardproof.tasks.risk.review.sampling import StaySample, draw_sample, expected_widths, sampled
from wardproof.tasks.risk.schemas.plan import RiskPlan

METRICS = (
    *("utility", "hourly.auroc", "hourly.auprc", "hourly.recall", "hourly.precision", "hourly.f1"),
    *("hourly.false_positive_rate", "stay.auroc", "stay.time_matched_auroc", "stay.recall"),
    "stay.precision",
)
FLAG, COMPARED = "reference-weibull", ("reference-vitals", "reference-sirs")
RESAMPLES = 400


def scenarios(
    timeline: Timeline, rule: Labels, vitals: Predictions
) -> Iterator[tuple[str, Labels]]:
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


def scored(
    cohort: StayCohort, labels: Labels, drawn: StaySample, plan: RiskPlan
) -> dict[tuple[str, Group], dict[str, BootstrapSamples]]:
    """Return each model's draws: in each group if the plan has the default ones, or else whole."""

    def build(scope: AnalysisSet) -> dict[tuple[str, Group], Statistic]:
        whole = {
            x: SepsisStatistic.of(scope.truth, scope.answers(y)) for x, y in drawn.models.items()
        }
        if plan.subgroups == ():
            return {(x, WHOLE): y for x, y in whole.items()}
        groups = scope.groups.items()
        return {(x, group): y.within(own) for x, y in whole.items() for group, own in groups}

    scope = analysis_set(cohort, labels, plan)
    return scope.resample(build(scope), build, lambda key: key[1])


def measure(
    cohort: StayCohort, truth: Labels, drawn: StaySample, seeds: range, *, groups: bool
) -> None:
    """Groups are the sites, units, sexes and age bands, and are pooled."""
    subgroups, found = None if groups else (), defaultdict(Tails)
    true = scored(cohort, truth, drawn, RiskPlan(subgroups=subgroups, resamples=0))
    for seed in seeds:
        read = sampling.draw(drawn.strata, len(drawn.stays), np.random.default_rng([seed, 5]))
        plan = RiskPlan(subgroups=subgroups, seed=seed, resamples=RESAMPLES)
        draws = scored(cohort, sampled(truth, drawn.strata, read), drawn, plan)
        for metric in METRICS:
            for key, own in draws.items():
                found[metric, key[0]].add(estimate_of(metric, own[metric]), true[key][metric].value)
            if not groups:
                own, whole = (_difference(x, metric) for x in (draws, true))
                found[metric, "difference"].add(own.estimate(-np.inf, np.inf), whole.value)
    for (metric, model), tails in sorted(found.items()):
        tails.report(f"{metric} {model}")


def _difference(
    draws: dict[tuple[str, Group], dict[str, BootstrapSamples]], metric: str
) -> BootstrapSamples:
    first, second = (draws[x, WHOLE][metric] for x in COMPARED)
    return first - second


def main() -> None:
    asked = parser(__doc__)
    asked.add_argument("--reads", type=int, default=300)
    asked.add_argument("--samples", type=int, default=300)
    asked.add_argument("--pseudo-stays", type=float, default=sampling.PSEUDO_STAYS)
    asked.add_argument("--groups", action="store_true", help="in subgroups")
    asked.add_argument("--scenario", type=int, choices=(1, 2, 3), help="only this one")
    options = asked.parse_args()
    stays, rule, models = reference_runs(options.data, options.workspace)
    session = Session(options.workspace)
    cohort = load_cohort(session, find_cohort(session, "both"))
    drawn = draw_sample(session, cohort, options.reads, "source", FLAG, 0)
    print("Strata:", [(x.stays, x.drawn) for x in drawn.sample.strata])
    if options.scenario in (None, 1):  # they assume that scenario
        print("Expected widths:", expected_widths(cohort, drawn))
    sampling.PSEUDO_STAYS = options.pseudo_stays
    every = list(scenarios(stays.timeline, rule, models["reference-vitals"]))
    for name, truth in [every[options.scenario - 1]] if options.scenario else every:
        print(f"\nScenario: {name} ({truth.septic.mean():.1%} septic)")
        measure(cohort, truth, drawn, range(options.samples), groups=options.groups)


if __name__ == "__main__":
    main()
