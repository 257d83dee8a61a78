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

from wardproof.annotation.chart_review.simulated import with_overturned
from wardproof.catalog.ehr_cohorts import StayCohort, find_cohort, load_cohort
from wardproof.catalog.session import Session
from wardproof.metrics.assembly import estimate_of
from wardproof.metrics.bootstrap import WHOLE_COHORT, BootstrapSamples, Group, Statistic
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.ehr.stays import Predictions, Timeline
from wardproof.tasks.risk.metrics import sampling
from wardproof.tasks.risk.metrics.headline import SepsisStatistic
from wardproof.tasks.risk.population import AnalysisSet, analysis_set
from wardproof.tasks.risk.review.sampling import (
    StaySample,
    as_if_sampled,
    draw_sample,
    expected_widths,
)
from wardproof.tasks.risk.schemas.plan import RiskPlan

METRICS = (
    "utility",
    "hourly.auroc",
    "hourly.auprc",
    "hourly.recall",
    "hourly.precision",
    "hourly.f1",
    "hourly.false_positive_rate",
    "stay.auroc",
    "stay.time_matched_auroc",
    "stay.recall",
    "stay.precision",
)
FLAG = "reference-weibull"
COMPARED = ("reference-vitals", "reference-sirs")
RESAMPLES = 400


def scenarios(
    timeline: Timeline, rule: Labels, vitals: Predictions
) -> Iterator[tuple[str, Labels]]:
    """Yield each scenario's name, and the labels that readers would give all the stays."""
    rng = np.random.default_rng(1)
    yield "15% of septic stays and 2% of others overturned", with_overturned(timeline, rule, rng)
    # Readers go by the chart, as a model does that had no part in the strata.
    peak = np.maximum.reduceat(vitals.risk, timeline.starts)
    at_peak = np.where(vitals.risk == peak[timeline.stay_of_row], timeline.hours, 0)
    onset = np.maximum.reduceat(at_peak, timeline.starts) + 2
    rank = peak.argsort().argsort()
    ill = rank / len(rank)
    turned = rng.random(len(rank)) < np.where(rule.septic, 0.5 * (1 - ill), 0.12 * ill**3)
    moved = rule.onset_hours + rng.integers(-3, 4, len(rank))
    onsets = np.where(turned, np.where(rule.septic, np.nan, onset), moved)
    yield (
        "overturned by how ill the vital signs look",
        replace(rule, onset_hours=onsets, onset_known=~np.isnan(onsets)),
    )
    yield "the rule is always right", rule


def bootstrap_models(
    cohort: StayCohort, labels: Labels, stay_sample: StaySample, plan: RiskPlan
) -> dict[tuple[str, Group], dict[str, BootstrapSamples]]:
    """Return each model's bootstrap samples, by group if the plan has the default groups."""

    def build(population: AnalysisSet) -> dict[tuple[str, Group], Statistic]:
        whole = {
            model: SepsisStatistic.of(population.reference, population.select(predictions))
            for model, predictions in stay_sample.models.items()
        }
        if plan.subgroups == ():
            return {(model, WHOLE_COHORT): statistic for model, statistic in whole.items()}
        return {
            (model, group): statistic.within(members)
            for model, statistic in whole.items()
            for group, members in population.groups.items()
        }

    population = analysis_set(cohort, labels, plan)
    return population.resample(build(population), build, lambda key: key[1])


def measure(
    cohort: StayCohort, reference: Labels, stay_sample: StaySample, seeds: range, *, groups: bool
) -> None:
    """Draw a sample of reads for each seed, and print how often its intervals miss.

    Groups are the sites, units, sexes and age bands, and are pooled.
    """
    subgroups = None if groups else ()
    tails_by_metric = defaultdict(Tails)
    on_all_stays = bootstrap_models(
        cohort, reference, stay_sample, RiskPlan(subgroups=subgroups, resamples=0)
    )
    for seed in seeds:
        read = sampling.draw(
            stay_sample.strata, len(stay_sample.stays), np.random.default_rng([seed, 5])
        )
        plan = RiskPlan(subgroups=subgroups, seed=seed, resamples=RESAMPLES)
        samples = bootstrap_models(
            cohort, as_if_sampled(reference, stay_sample.strata, read), stay_sample, plan
        )
        for metric in METRICS:
            for key, by_metric in samples.items():
                tails_by_metric[metric, key[0]].add(
                    estimate_of(metric, by_metric[metric]), on_all_stays[key][metric].value
                )
            if not groups:
                difference = _difference(samples, metric).estimate(-np.inf, np.inf)
                tails_by_metric[metric, "difference"].add(
                    difference, _difference(on_all_stays, metric).value
                )
    for (metric, model), tails in sorted(tails_by_metric.items()):
        tails.report(f"{metric} {model}")


def _difference(
    samples: dict[tuple[str, Group], dict[str, BootstrapSamples]], metric: str
) -> BootstrapSamples:
    first, second = (samples[model, WHOLE_COHORT][metric] for model in COMPARED)
    return first - second


def main() -> None:
    """Measure the coverage in each scenario."""
    argument_parser = parser(__doc__)
    argument_parser.add_argument("--reads", type=int, default=300)
    argument_parser.add_argument("--samples", type=int, default=300)
    argument_parser.add_argument("--pseudo-stays", type=float, default=sampling.PSEUDO_STAYS)
    argument_parser.add_argument("--groups", action="store_true", help="in subgroups")
    argument_parser.add_argument("--scenario", type=int, choices=(1, 2, 3), help="only this one")
    options = argument_parser.parse_args()
    stays, rule, models = reference_runs(options.data, options.workspace)
    session = Session(options.workspace)
    cohort = load_cohort(session, find_cohort(session, "both"))
    stay_sample = draw_sample(session, cohort, options.reads, "source", FLAG, 0)
    print("Strata:", [(stratum.stays, stratum.drawn) for stratum in stay_sample.sample.strata])
    if options.scenario in (None, 1):  # they assume that scenario
        print("Expected widths:", expected_widths(cohort, stay_sample))
    sampling.PSEUDO_STAYS = options.pseudo_stays
    chosen = list(scenarios(stays.timeline, rule, models["reference-vitals"]))
    if options.scenario:
        chosen = [chosen[options.scenario - 1]]
    for name, reference in chosen:
        print(f"\nScenario: {name} ({reference.septic.mean():.1%} septic)")
        measure(cohort, reference, stay_sample, range(options.samples), groups=options.groups)


if __name__ == "__main__":
    main()
