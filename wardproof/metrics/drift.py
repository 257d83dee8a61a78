"""Whether a model's inputs have changed between two cohorts, by more than their sizes explain."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from wardproof.schemas.base import Floats, Ints, Texts
from wardproof.schemas.comparison import Drift
from wardproof.schemas.ehr.stays import Timeline

BINS = 20


Histogram = tuple[Floats, Ints]  # the distinct values in order, and how often each occurs


NOTABLE = 0.05  # bits, which is about a population stability index of 0.25
_BY_CHANCE = 0.001
_DENSITY_RATIO, _DENSITY_ERRORS = 2, 3.3
_FEWEST = 11  # patients behind a mean, which could otherwise be one patient's value


@dataclass(frozen=True)
class Measured:
    """One variable in one cohort. `patients` is Kish's effective number of those with a value."""

    histogram: Histogram
    density: float
    density_error: float
    patients: float
    mean: float | None

    @classmethod
    def of(cls, timeline: Timeline, values: Floats) -> Self:
        recorded, patient = ~np.isnan(values), timeline.patient_of_stay
        own, hours = (np.bincount(patient, x) for x in (timeline.total(recorded), timeline.lengths))
        density = own.sum() / hours.sum()
        error = np.linalg.norm(own - density * hours) / hours.sum()
        histogram = np.unique(values[recorded], return_counts=True)
        mean = float(values[recorded].mean()) if np.count_nonzero(own) >= _FEWEST else None
        return cls(histogram, density, float(error), _effective(own), mean)


def of_values(first: Measured, later: Measured) -> Drift:
    """It has drifted if its values differ, or if it is recorded twice or half as often."""
    bits = jensen_shannon(first.histogram, later.histogram)
    allowed = None if bits is None else _allowed(BINS, first.patients, later.patients)
    less, more = sorted((first.density, later.density))
    error = np.hypot(first.density_error, later.density_error)
    rarer = more >= _DENSITY_RATIO * less and more - less > _DENSITY_ERRORS * error
    return Drift(
        divergence=bits,
        allowed=allowed,
        first_mean=first.mean,
        mean=later.mean,
        first_density=first.density,
        density=later.density,
        drifted=bool(rarer or (bits or 0) > (allowed or 0)),
    )


def of_kinds(first: Texts, later: Texts, patient_ids: tuple[Texts, Texts]) -> Drift:
    """Each has an entry for a case, such as its scanner. A patient's cases tend to be alike."""
    kinds, places = np.unique(np.append(first, later), return_inverse=True)
    p, q = (np.bincount(x, minlength=len(kinds)) / len(x) for x in np.split(places, [len(first)]))
    sizes = (_effective(np.unique(x, return_counts=True)[1]) for x in patient_ids)
    bits, allowed = divergence(p, q), _allowed(max(len(kinds), 2), *sizes)
    return Drift(divergence=bits, allowed=allowed, drifted=bits > allowed)


def _effective(per_patient: NDArray[Any]) -> float:
    return float(per_patient.sum() ** 2 / max(per_patient @ per_patient, 1))


def _allowed(bins: int, *sizes: float) -> float:
    """Between samples of one population, the divergence is about a multiple of a chi-square."""
    return NOTABLE + float(chdtri(bins - 1, _BY_CHANCE) * sum(1 / x for x in sizes) / np.log(256))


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
