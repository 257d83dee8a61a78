"""Describe a cohort: its size, its flow, and how its measurements differ between sites."""

import itertools
from collections import Counter

import numpy as np

from wardproof.metrics.drift import jensen_shannon
from wardproof.schemas.base import Bools, Floats, Ints, Texts
from wardproof.schemas.ehr.summary import Counts, Divergence, Flow, VariableProfile
from wardproof.tasks.risk.metrics.reference import ReferenceStandard


def counts(truth: ReferenceStandard, ages: Floats, members: Bools) -> Counts:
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


def flow(truth: ReferenceStandard, excluded: Texts, hours_cut: Ints, after_death: Ints) -> Flow:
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


def _median(values: Floats, weights: Floats) -> float | None:
    """Where exactly half the weight lies on each side of a gap, return the gap's middle."""
    known = ~np.isnan(values) & (weights > 0)
    if not known.any():
        return None
    order = np.argsort(values[known])
    below = np.cumsum(weights[known][order])
    places = np.searchsorted(below, below[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[known][order][places].mean())
