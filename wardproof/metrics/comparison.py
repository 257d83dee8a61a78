"""Paired differences between models, corrected for how many are looked at."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from wardproof.metrics.bootstrap import BootstrapSamples
from wardproof.schemas.evaluation import Comparison
from wardproof.schemas.metrics import Estimate

# At each model's own threshold, at equal alert burden, and at no threshold. Higher is better.
COMPARED = ("utility", "equal_burden.utility", "hourly.auroc", "stay.time_matched_auroc")
_ROUNDING = 1e-9  # twins' figures can differ by this much


def compare(
    pairs: Sequence[tuple[str, str]],
    draws: Mapping[str, Mapping[str, BootstrapSamples]],
    metrics: Sequence[str] = COMPARED,
) -> list[Comparison]:
    """Compare each pair of models on each figure that both have.

    An interval also reaches as far as either model's figure falls in its worst case.
    """
    asked = [(a, b, metric) for metric in metrics for a, b in pairs if metric in draws[a]]
    intervals = simultaneous([draws[a][metric] - draws[b][metric] for a, b, metric in asked])
    comparisons = []
    for (a, b, metric), found in zip(asked, intervals, strict=True):
        difference = found
        if found.low is not None and found.high is not None:
            fall_a, fall_b = (
                draws[x][metric].value - least_value(draws, x, metric) for x in (a, b)
            )
            difference = Estimate(
                value=found.value, low=found.low - fall_a, high=found.high + fall_b
            )
        comparisons.append(
            Comparison(a=a, b=b, metric=metric, difference=difference, verdict=_verdict(difference))
        )
    return comparisons


def least_value(
    draws: Mapping[str, Mapping[str, BootstrapSamples]], name: str, metric: str
) -> float:
    """Return a figure's lowest value: as scored, or in a worst case, whose key is `name/...`."""
    cases = (own for key, own in draws.items() if key == name or key.startswith(f"{name}/"))
    return float(np.min([own[metric].value for own in cases]))


def _verdict(difference: Estimate) -> Literal["a_better", "b_better", "not_shown"]:
    if (difference.low or 0) > _ROUNDING:
        return "a_better"
    return "b_better" if (difference.high or 0) < -_ROUNDING else "not_shown"


def simultaneous(differences: Sequence[BootstrapSamples]) -> list[Estimate]:
    """Return intervals that hold for all the differences at once, 95% of the time.

    Definition: each is its value plus or minus c standard errors, where c is the 95th percentile
    of the largest standardised deviation in a resample (the single-step max-t method). None is
    narrower than the difference's own interval.
    Edge cases: a difference with no interval of its own has none here, and does not count.
    """
    own = [difference.estimate(-np.inf, np.inf) for difference in differences]
    errors = [
        0.0 if estimate.low is None else float(np.nanstd(difference.resampled))
        for difference, estimate in zip(differences, own, strict=True)
    ]
    deviations = [
        np.nan_to_num(np.abs(difference.resampled - difference.value)) / error
        for difference, error in zip(differences, errors, strict=True)
        if error > _ROUNDING
    ]
    c = float(np.quantile(np.max(deviations, axis=0), 0.95)) if deviations else 0.0
    return [_widened(estimate, c * error) for estimate, error in zip(own, errors, strict=True)]


def _widened(estimate: Estimate, margin: float) -> Estimate:
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        return estimate
    return Estimate(value=value, low=min(low, value - margin), high=max(high, value + margin))


def ranks(utilities: Mapping[str, float | None]) -> dict[str, int]:
    """Equal utilities share a rank, and an undefined one has none."""
    known = {name: x for name, x in utilities.items() if x is not None}
    return {name: 1 + sum(x > own for x in known.values()) for name, own in known.items()}
