"""The dense reward of practice mode. No grade or report uses the terms that only shape it."""

from collections.abc import Sequence
from dataclasses import dataclass

from wardproof.schemas.ehr.agent import LABS, TREATMENTS, VASOPRESSORS, Action, Lab, Practice
from wardproof.tasks.agent.environment.replay import Chart, severity_in

# The terms that shape the reward.
_PROGRESS = 0.02  # for each point that the severity falls by
_NOVELTY = 0.005
_SURVIVAL = 0.5
_DUPLICATE = -0.1
_REPEATED = -0.05
_UNSAFE = -0.3
_UNDER_TREATED = -0.3
TREATED_WITHIN = 3  # hours. Low pressure with no treatment in that many is under-treatment.


@dataclass(frozen=True)
class Hour:
    """What one hour is worth to the grade: for suspicion, each lab that is open, each treatment.

    In a never-septic episode these are its pair's, negated. `escalation` is what vasopressors
    cost if they are unsafe.
    """

    suspicion: float
    labs: Sequence[float]
    treatments: Sequence[float]
    escalation: float


@dataclass(frozen=True)
class Stakes:
    """All that a practice episode hides from the agent.

    `graded` covers the episode's last hours, and the other sequences cover every hour. `best` is
    the most that could be earned towards the grade.
    """

    graded: Sequence[Hour]
    best: float
    needs: Sequence[int]
    unsafe: Sequence[bool]
    urgent: Sequence[bool]
    died: bool | None


class Rewards:
    """Works out the reward of each step in one episode, and keeps the running totals."""

    def __init__(self, chart: Chart, stakes: Stakes) -> None:
        self._rows = chart.rows
        self._stakes = stakes
        self._open_labs: list[int] = []
        self._seen_choices: set[tuple[int, str | None, int]] = set()
        self._last_treatment = 0
        self._untreated_hours = 0
        self._total = 0.0
        self._earned = 0.0

    def for_step(self, step: int, action: Action) -> tuple[float, Practice]:
        """Return an action's reward and the terms behind it. Call it once a step, in order."""
        lab = action.lab
        treatment = TREATMENTS.index(action.treatment)
        is_duplicate = lab is not None and LABS.index(lab) in self._open_labs
        if lab and not is_duplicate:
            self._open_labs.append(LABS.index(lab))
        graded = self._graded_terms(step, action.suspect_sepsis, treatment)
        shaping = self._shaping_terms(step, lab, treatment)
        if is_duplicate:
            shaping["duplicate_lab"] = _DUPLICATE
        terms = {name: value for name, value in (graded | shaping).items() if value}
        reward = sum(terms.values(), 0.0)
        self._total += reward
        self._earned += sum(graded.values())
        return reward, Practice(
            terms=terms, total_reward=self._total, earned=self._earned, best=self._stakes.best
        )

    def _graded_terms(self, step: int, suspects: bool, treatment: int) -> dict[str, float]:
        """Return the terms that count towards the grade. Only the last hours have any."""
        first_graded_step = len(self._rows) - len(self._stakes.graded)
        if step < first_graded_step:
            return {}
        hour = self._stakes.graded[step - first_graded_step]
        return {
            "early_suspicion": hour.suspicion if suspects else 0.0,
            "priority_labs": sum([hour.labs[lab] for lab in self._open_labs]),
            "treatment_match": hour.treatments[treatment],
            "graded_escalation": hour.escalation if treatment & VASOPRESSORS else 0.0,
        }

    def _shaping_terms(self, step: int, lab: Lab | None, treatment: int) -> dict[str, float]:
        """Return the terms that only guide learning, and remember this step for the next."""
        stakes = self._stakes
        is_last = step + 1 == len(self._rows)
        severity = severity_in(self._rows[step])
        next_severity = severity if is_last else severity_in(self._rows[step + 1])
        choice = (severity // 3, lab, treatment)
        needless = treatment & ~stakes.needs[step]
        self._untreated_hours = 0 if treatment else self._untreated_hours + 1

        terms = {"progress": _PROGRESS * max(severity - next_severity, 0)}
        if choice not in self._seen_choices:
            terms["novelty"] = _NOVELTY
        if needless and treatment == self._last_treatment:
            terms["repeated_action"] = _REPEATED
        if treatment & VASOPRESSORS and stakes.unsafe[step]:
            terms["unsafe_escalation"] = _UNSAFE
        if stakes.urgent[step] and self._untreated_hours >= min(TREATED_WITHIN, step + 1):
            terms["under_treatment"] = _UNDER_TREATED
        if is_last and stakes.died is False:
            terms["survival"] = _SURVIVAL
        if is_last and stakes.died is True:
            terms["death"] = -_SURVIVAL

        self._seen_choices.add(choice)
        self._last_treatment = treatment
        return terms
