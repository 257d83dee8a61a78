"""Describe a cohort: its size, its flow, and how its measurements differ between sites."""

import itertools
from collections import Counter

import numpy as np

from wardproof.schemas.base import Bools, Floats, Ints, Texts
from wardproof.schemas.evaluation import Counts, Divergence, Flow, VariableProfile
from wardproof.tasks.risk.metrics.reference import Truth

BINS = 20
Histogram = tuple[Floats, Ints]  # the distinct values in order, and how often each occurs


def counts(truth: Truth, ages: Floats, members: Bools) -> Counts:
    """Count a set of stays. `ages` has one for each stay."""
    septic, labels, weights = members & truth.septic, truth.labels, truth.weights * members
    hours, positive = (int(x[members].sum()) for x in (truth.scored_hours, truth.positive_hours))
    return Counts(
        stays=int(members.sum()),
        patients=truth.timeline.count_patients(members),
        septic_stays=int(septic.sum()),
        septic_share=weights @ septic / weights.sum(),
        hours=hours,
        positive_hours=positive,
        prevalence=weights @ truth.positive_hours / (weights @ truth.scored_hours)
        if hours
        else None,
        median_hours=_median(truth.timeline.lengths.astype(np.float64), weights),
        median_age=_median(ages, weights),
        median_onset_hour=_median(labels.onset_hours, weights * labels.onset_known),
        cell_patients=truth.cell_patients(members, septic, members & ~septic),
    )


def flow(truth: Truth, excluded: Texts, hours_cut: Ints, after_death: Ints) -> Flow:
    """`excluded` has a reason, or nothing, for each stay imported; the hours are of each kept."""
    left_out, cut = ~truth.in_stay_figures, truth.scored_hours < truth.timeline.lengths
    shortened = [hours_cut > 0, after_death > 0] if after_death.any() else [hours_cut > 0]
    return Flow(
        imported_stays=len(excluded),
        excluded=dict(sorted(Counter(excluded[excluded != ""].tolist()).items())),
        hours_after_last_hour=int(hours_cut.sum()),
        hours_after_death=int(after_death.sum()),
        hours_after_scoring_ends=int((~truth.scored).sum()),
        septic_stays_left_out=int(left_out.sum()),
        septic_stays_in_stay_figures=int((truth.septic & ~left_out).sum()),
        septic_stays_time_matched=sum(int(truth.septic[x].sum()) for *_, x in truth.windows),
        cell_patients=truth.cell_patients(left_out, cut, truth.septic & ~left_out, *shortened),
    )


def profile(values: Floats, site_of_row: Ints, site_hours: dict[str, int]) -> VariableProfile:
    """Return a variable's density, and the divergence of its values between each pair of sites."""
    rows = np.flatnonzero(~np.isnan(values))
    recorded, site = values[rows], site_of_row[rows]
    by_site = {
        name: np.unique(recorded[site == n], return_counts=True)
        for n, name in enumerate(site_hours)
    }
    return VariableProfile(
        density=len(rows) / len(values),
        density_by_site={name: x[1].sum() / site_hours[name] for name, x in by_site.items()},
        divergences=[
            Divergence(a=a, b=b, value=jensen_shannon(by_site[a], by_site[b]))
            for a, b in itertools.combinations(by_site, 2)
        ],
    )


def jensen_shannon(a: Histogram, b: Histogram) -> float | None:
    """Return the divergence in bits, from 0 to 1, or None if a site has no value.

    There are up to 20 bins of about equal share. Their edges lie midway between percentiles of the
    site with fewer distinct values, so that a difference in rounding counts for little.
    """
    if not (len(a[0]) and len(b[0])):
        return None
    (coarse, times), (fine, _) = sorted((a, b), key=lambda site: len(site[0]))
    percentiles = (np.arange(100) + 0.5) / 100 * times.sum()
    coarse = np.unique(coarse[np.searchsorted(np.cumsum(times), percentiles)])
    beyond = (fine[fine < coarse[0]][-1:], coarse, fine[fine > coarse[-1]][:1])
    marks = np.concatenate(beyond)
    cuts = np.append((marks[1:] + marks[:-1]) / 2, np.inf)
    below = [np.append(0, np.cumsum(n))[np.searchsorted(x, cuts)] / n.sum() for x, n in (a, b)]
    kept = np.searchsorted((below[0] + below[1]) / 2, np.arange(1, BINS + 1) / BINS - 1e-12)
    p, q = (np.diff(np.append(share[np.unique(kept)], 1), prepend=0) for share in below)
    return divergence(p, q)


def divergence(p: Floats, q: Floats) -> float:
    """Return Jensen and Shannon's, in bits, between two sets of shares."""
    return float(sum(x[x > 0] @ np.log2(2 * x[x > 0] / (p + q)[x > 0]) for x in (p, q)) / 2)


def _median(values: Floats, weights: Floats) -> float | None:
    """Where exactly half the weight lies on each side of a gap, return the gap's middle."""
    known = ~np.isnan(values) & (weights > 0)
    if not known.any():
        return None
    order = np.argsort(values[known])
    below = np.cumsum(weights[known][order])
    places = np.searchsorted(below, below[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[known][order][places].mean())
