"""Estimate survival under an agent's treatments, from the stays that clinicians treated alike."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from wardproof.schemas.base import Floats, Ints
from wardproof.schemas.ehr.agent import TREATMENTS
from wardproof.schemas.ehr.care import Care
from wardproof.schemas.ehr.stays import Timeline, spans
from wardproof.tasks.agent.environment.indications import AMPLE_MAP, LOW_MAP
from wardproof.tasks.agent.environment.observations import carry_forward, severity
from wardproof.tasks.agent.metrics.clinicians import treatment_chances
from wardproof.tasks.agent.metrics.off_policy import HIDDEN_ODDS_RATIO, policy_value
from wardproof.tasks.agent.metrics.trajectories import Trajectories, logged_policy
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.agent.schemas.off_policy import OffPolicy

HORIZON = 24
_MOST_DEVIATIONS = 5  # standard ones, between an agent's actions and its stated probabilities
# Where each band of the state begins. A value that was never recorded is in the usual one.
_SEVERITY_BANDS = (3, 5)
_PRESSURE_BANDS = (60, LOW_MAP, 70, AMPLE_MAP)
_LACTATE_BANDS = (2,)


@dataclass(frozen=True)
class ClinicianPractice:
    """What clinicians gave in the hour after each of `rows`, and how likely each treatment was.

    The rows are the first `horizon` of each stay with a known outcome.
    """

    horizon: int
    rows: Ints
    log: Trajectories
    chances: Floats
    unknown_outcomes: int
    cell_patients: list[int]

    @classmethod
    def of(
        cls,
        timeline: Timeline,
        values: Mapping[str, Floats],
        care: Care,
        *,
        weights: Floats | None = None,
        horizon: int = HORIZON,
    ) -> "ClinicianPractice":
        """Model clinicians' decisions in these stays. `weights` are the stays' sampling weights."""
        weights = np.ones(len(timeline)) if weights is None else weights
        stays = np.flatnonzero(~np.isnan(care.died) & (weights > 0))
        lengths = np.minimum(timeline.lengths - 1, horizon)[stays]
        rows = spans(timeline.starts[stays], lengths)
        states = _combined_states(*_state_bands(timeline, values, rows), care.given[rows])
        survived = 1 - care.died[stays]
        patients = timeline.patient_ids[stays]
        log = Trajectories(
            states, care.given[rows + 1], lengths, survived, patients, weights[stays]
        )
        return cls(
            horizon,
            rows,
            log,
            treatment_chances(timeline, values, care.given, rows, log.weights[log.of_row]),
            int(np.isnan(care.died).sum()),
            [timeline.count_patients(care.died == died) for died in (1, 0)],
        )

    def with_agent(self, actions: Actions) -> tuple[Trajectories, Floats, Floats]:
        """Return the log, and the agent's and the clinicians' chance of each treatment.

        The agent's likeliest treatment is part of the state: it may see more than the model of
        clinicians does, and they may have seen the same.
        """
        target = _agent_chances(actions.take(self.rows))
        log = replace(self.log, states=_combined_states(self.log.states, target.argmax(axis=1)))
        return log, target, logged_policy(log, len(TREATMENTS), self.chances)


def estimate_survival(
    practice: ClinicianPractice, actions: Actions, *, resamples: int, seed: int
) -> OffPolicy:
    """Estimate survival if `actions` were followed up to the horizon, and clinicians thereafter."""
    value = policy_value(*practice.with_agent(actions), resamples=resamples, seed=seed)
    return OffPolicy(
        horizon=practice.horizon,
        stays=len(practice.log.lengths),
        unknown_outcomes=practice.unknown_outcomes,
        clinicians=value.logged,
        weighted_importance_sampling=value.weighted_importance_sampling,
        doubly_robust=value.doubly_robust,
        effective_sample_size=value.effective_sample_size,
        hidden_odds_ratio=HIDDEN_ODDS_RATIO,
        not_estimable=value.not_estimable,
        cell_patients=practice.cell_patients,
    )


def _combined_states(*parts: Ints) -> Ints:
    """Number each combination of the parts' values."""
    return np.asarray(np.ravel_multi_index(parts, [part.max(initial=0) + 1 for part in parts]))


def _agent_chances(actions: Actions) -> Floats:
    """Return the agent's chance of each treatment: as stated, or else 1 for the one it chose.

    Probabilities that the actions plainly do not follow are ignored, because they describe a policy
    that was not played.
    """
    stated = actions.valid[:, None] & ~np.isnan(actions.probabilities)
    certain = np.eye(len(TREATMENTS))[actions.treatments * actions.valid]
    chances = np.where(stated, actions.probabilities, certain)
    chances = chances / chances.sum(axis=1, keepdims=True)
    spread = np.sqrt((chances * (1 - chances)).sum(axis=0))
    followed = np.abs((certain - chances).sum(axis=0)) <= _MOST_DEVIATIONS * (spread + 1)
    return np.asarray(chances if followed.all() else certain)


def _state_bands(timeline: Timeline, values: Mapping[str, Floats], rows: Ints) -> tuple[Ints, ...]:
    """Return the band of severity, of pressure and of lactate that each of these rows is in."""

    def latest(name: str) -> Floats:
        return carry_forward(timeline, values[name])[0][rows]

    return (
        np.digitize(severity(latest), _SEVERITY_BANDS),
        np.digitize(np.nan_to_num(latest("MAP"), nan=AMPLE_MAP), _PRESSURE_BANDS),
        np.digitize(np.nan_to_num(latest("Lactate")), _LACTATE_BANDS),
    )
