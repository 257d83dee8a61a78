"""Whether a model's inputs have changed between two cohorts, by more than their sizes explain."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from wardproof.schemas.base import Floats, Ints, Texts
from wardproof.schemas.comparison import Drift
from wardproof.schemas.ehr.stays import Timeline
from wardproof.schemas.privacy import MIN_CELL_PATIENTS

Histogram = tuple[Floats, Ints]  # the distinct values in order, and how often each occurs

BINS = 20
NOTABLE = 0.05  # bits, which is about a population stability index of 0.25
_BY_CHANCE = 0.001  # how often two samples of one population may seem to differ
_DENSITY_RATIO = 2  # a variable has drifted if it is recorded this many times as often,
_DENSITY_ERRORS = 3.3  # and the difference is over this many standard errors


@dataclass(frozen=True)
class VariableSummary:
    """A summary of one variable in one cohort.

    `density` is the share of hours with a value. `patients` is Kish's effective number of those
    with a value.
    """

    histogram: Histogram
    density: float
    density_error: float
    patients: float
    mean: float | None

    @classmethod
    def of(cls, timeline: Timeline, values: Floats) -> Self:
        """Summarise a variable's hourly values, which are NaN where none was recorded."""
        recorded = ~np.isnan(values)
        patient = timeline.patient_of_stay
        recorded_hours = np.bincount(patient, timeline.total(recorded))
        hours = np.bincount(patient, timeline.lengths)
        density = recorded_hours.sum() / hours.sum()
        error = np.linalg.norm(recorded_hours - density * hours) / hours.sum()
        histogram = np.unique(values[recorded], return_counts=True)
        mean = None
        if np.count_nonzero(recorded_hours) >= MIN_CELL_PATIENTS:
            mean = float(values[recorded].mean())
        return cls(histogram, density, float(error), _effective_size(recorded_hours), mean)


def numeric_drift(first: VariableSummary, later: VariableSummary) -> Drift:
    """Measure the drift of a numeric variable.

    It has drifted if its values differ, or if it is recorded twice or half as often.
    """
    bits = jensen_shannon(first.histogram, later.histogram)
    allowed = None if bits is None else _allowed_divergence(BINS, first.patients, later.patients)
    less, more = sorted((first.density, later.density))
    error = np.hypot(first.density_error, later.density_error)
    density_changed = more >= _DENSITY_RATIO * less and more - less > _DENSITY_ERRORS * error
    return Drift(
        divergence=bits,
        allowed=allowed,
        first_mean=first.mean,
        mean=later.mean,
        first_density=first.density,
        density=later.density,
        drifted=bool(density_changed or (bits or 0) > (allowed or 0)),
    )


def categorical_drift(first: Texts, later: Texts, patient_ids: tuple[Texts, Texts]) -> Drift:
    """Measure the drift of a category that each case has, such as its scanner.

    A patient's cases tend to be alike, so each cohort's size is its effective number of patients.
    """
    categories, codes = np.unique(np.append(first, later), return_inverse=True)
    p, q = (
        np.bincount(cohort_codes, minlength=len(categories)) / len(cohort_codes)
        for cohort_codes in np.split(codes, [len(first)])
    )
    sizes = [_effective_size(np.unique(ids, return_counts=True)[1]) for ids in patient_ids]
    bits = divergence(p, q)
    allowed = _allowed_divergence(max(len(categories), 2), *sizes)
    return Drift(divergence=bits, allowed=allowed, drifted=bits > allowed)


def _effective_size(per_patient: NDArray[Any]) -> float:
    """Return Kish's effective number of patients, from how much each contributes."""
    return float(per_patient.sum() ** 2 / max(per_patient @ per_patient, 1))


def _allowed_divergence(bins: int, *sizes: float) -> float:
    """Return the most bits that are not drift: a notable amount, plus what chance could give.

    Between samples of one population, the divergence is about a multiple of a chi-square.
    """
    chi_square = chdtri(bins - 1, _BY_CHANCE)
    return NOTABLE + float(chi_square * sum(1 / size for size in sizes) / np.log(256))


def jensen_shannon(first: Histogram, second: Histogram) -> float | None:
    """Return the divergence in bits, from 0 to 1, or None if a site has no value.

    There are up to 20 bins of about equal share. Their edges lie midway between percentiles of the
    site with fewer distinct values, so that a difference in rounding counts for little.
    """
    if not (len(first[0]) and len(second[0])):
        return None
    (coarse, coarse_counts), (fine, _) = sorted((first, second), key=lambda site: len(site[0]))
    percentiles = (np.arange(100) + 0.5) / 100 * coarse_counts.sum()
    coarse = np.unique(coarse[np.searchsorted(np.cumsum(coarse_counts), percentiles)])
    next_below = fine[fine < coarse[0]][-1:]
    next_above = fine[fine > coarse[-1]][:1]
    landmarks = np.concatenate((next_below, coarse, next_above))
    cuts = np.append((landmarks[1:] + landmarks[:-1]) / 2, np.inf)
    below = [
        np.append(0, np.cumsum(counts))[np.searchsorted(values, cuts)] / counts.sum()
        for values, counts in (first, second)
    ]
    kept = np.searchsorted((below[0] + below[1]) / 2, np.arange(1, BINS + 1) / BINS - 1e-12)
    p, q = (np.diff(np.append(share[np.unique(kept)], 1), prepend=0) for share in below)
    return divergence(p, q)


def divergence(p: Floats, q: Floats) -> float:
    """Return the Jensen-Shannon divergence, in bits, between two sets of shares."""

    def from_midpoint(shares: Floats) -> Any:
        present = shares > 0
        return shares[present] @ np.log2(2 * shares[present] / (p + q)[present])

    return float(sum(from_midpoint(shares) for shares in (p, q)) / 2)
