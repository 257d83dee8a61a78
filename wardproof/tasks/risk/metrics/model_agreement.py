"""How alike two models' outputs are, and how well rankings of vendors agree."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from wardproof.metrics.sorted_scores import SortedScores
from wardproof.schemas.base import Bools, Floats
from wardproof.schemas.metrics import estimate_at
from wardproof.tasks.risk.schemas.evaluation import ModelEvaluation, RankAgreement
from wardproof.tasks.risk.schemas.metrics import HeadlineMetrics

SAME_MODEL = 0.99
_MIN_VENDORS = 3
_RANKED_BY = ("utility", "hourly.auroc")


def spearman(a: SortedScores, b: SortedScores) -> float | None:
    """Return Spearman's correlation over the rows that both scored; None if either is constant."""
    both = (a.of_row < len(a.values)) & (b.of_row < len(b.values))
    x, y = (_centred_ranks(levels, both) for levels in (a, b))
    spread = np.sqrt((x @ x) * (y @ y))
    return float(np.clip(x @ y / spread, -1, 1)) if spread else None


def overlap(a: Bools, b: Bools) -> float | None:
    """Return the Jaccard index of two sets of alerts; None if neither has any."""
    either = np.count_nonzero(a | b)
    return float(np.count_nonzero(a & b) / either) if either else None


def rank_agreement(vendors: Sequence[ModelEvaluation]) -> list[RankAgreement]:
    """Compare ranks between each pair of sites, and between AUROC and utility."""
    if len(vendors) < _MIN_VENDORS:
        return []
    sites = list(vendors[0].groups.get("site", ()))
    sites = sites if len(sites) > 1 else []
    figures: Mapping[str | None, Sequence[HeadlineMetrics]] = {
        None: vendors,
        **{site: [vendor.groups["site"][site] for vendor in vendors] for site in sites},
    }

    def ranks(metric: str, site: str | None) -> SortedScores:
        estimates = (estimate_at(own, metric) for own in figures[site])
        return SortedScores(np.array([x and x.value for x in estimates], dtype=float))

    pairs: list[tuple[str, str | None, str, str | None]] = [
        (metric, a, metric, b) for metric in _RANKED_BY for a, b in itertools.combinations(sites, 2)
    ]
    pairs += [("hourly.auroc", site, "utility", site) for site in figures]
    return [
        RankAgreement(
            metric_a=x,
            site_a=a,
            metric_b=y,
            site_b=b,
            correlation=spearman(ranks(x, a), ranks(y, b)),
        )
        for x, a, y, b in pairs
    ]


def _centred_ranks(levels: SortedScores, rows: Bools) -> Floats:
    counts = levels.total(rows.astype(np.float64))
    ranks: Floats = (np.cumsum(counts) - counts / 2 - counts.sum() / 2)[levels.of_row[rows]]
    return ranks
