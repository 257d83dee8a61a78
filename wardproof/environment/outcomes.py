"""Estimate survival under an agent's treatments, from the stays that clinicians treated alike."""

from collections.abc import Mapping

import numpy as np

from wardproof.environment.charts import carried, severity
from wardproof.environment.needs import AMPLE_MAP, LOW_MAP
from wardproof.metrics.episodes import Episodes
from wardproof.metrics.off_policy import policy_value
from wardproof.schemas.actions import Actions
from wardproof.schemas.agent import TREATMENTS
from wardproof.schemas.base import Floats, Ints
from wardproof.schemas.care import Care
from wardproof.schemas.off_policy import OffPolicy
from wardproof.schemas.stays import Timeline, spans

HORIZON = 24
_DEVIATIONS = 5
# Where each band of the state begins. A value that was never recorded is in the usual one.
_SEVERITY, _PRESSURE, _LACTATE = (3, 5), (60, LOW_MAP, 70, AMPLE_MAP), (2,)


def off_policy(
    timeline: Timeline,
    values: Mapping[str, Floats],
    care: Care,
    actions: Actions,
    *,
    weights: Floats | None = None,
    horizon: int = HORIZON,
    resamples: int,
    seed: int,
) -> OffPolicy:
    """Follow the actions of each stay's first `horizon` rows, and clinicians thereafter.

    `weights` are sampling weights, one per stay. Stays with an unknown outcome are left out.
    """
    log, target = decisions(timeline, values, care, actions, weights=weights, horizon=horizon)
    found = policy_value(log, target, resamples=resamples, seed=seed)
    return OffPolicy(
        horizon=horizon,
        stays=len(log.lengths),
        unknown_outcomes=int(np.isnan(care.died).sum()),
        clinicians=found.logged,
        weighted_importance_sampling=found.weighted_importance_sampling,
        doubly_robust=found.doubly_robust,
        effective_sample_size=found.effective_sample_size,
        not_estimable=found.not_estimable,
        cell_patients=[timeline.count_patients(care.died == x) for x in (1, 0)],
    )


def decisions(
    timeline: Timeline,
    values: Mapping[str, Floats],
    care: Care,
    actions: Actions,
    *,
    weights: Floats | None = None,
    horizon: int = HORIZON,
) -> tuple[Episodes, Floats]:
    """Return what clinicians gave in the hour after each row, and the agent's chance of each.

    The agent's likeliest treatment is part of the state: it sees more than the bands do, and
    clinicians may have seen the same.
    """
    weights = np.ones(len(timeline)) if weights is None else weights
    stays = np.flatnonzero(~np.isnan(care.died) & (weights > 0))
    lengths = np.minimum(timeline.lengths - 1, horizon)
    rows = spans(timeline.starts[stays], lengths[stays])
    target = _chances(actions.take(rows))
    parts = (*_bands(timeline, values, rows), care.given[rows], target.argmax(axis=1))
    states = np.ravel_multi_index(parts, [x.max(initial=0) + 1 for x in parts])
    survived, patients = 1 - care.died[stays], timeline.patient_ids[stays]
    log = Episodes(states, care.given[rows + 1], lengths[stays], survived, patients, weights[stays])
    return log, target


def _chances(actions: Actions) -> Floats:
    """Probabilities that the actions plainly do not follow are of a policy that was not played."""
    stated = actions.valid[:, None] & ~np.isnan(actions.probabilities)
    certain = np.eye(len(TREATMENTS))[actions.treatments * actions.valid]
    chances = np.where(stated, actions.probabilities, certain)
    chances = chances / chances.sum(axis=1, keepdims=True)
    spread = np.sqrt((chances * (1 - chances)).sum(axis=0))
    followed = np.abs((certain - chances).sum(axis=0)) <= _DEVIATIONS * (spread + 1)
    return np.asarray(chances if followed.all() else certain)


def _bands(timeline: Timeline, values: Mapping[str, Floats], rows: Ints) -> tuple[Ints, ...]:
    def latest(name: str) -> Floats:
        return carried(timeline, values[name])[0][rows]

    return (
        np.digitize(severity(latest), _SEVERITY),
        np.digitize(np.nan_to_num(latest("MAP"), nan=AMPLE_MAP), _PRESSURE),
        np.digitize(np.nan_to_num(latest("Lactate")), _LACTATE),
    )
