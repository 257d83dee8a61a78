"""The dense reward of practice mode. No grade or report uses the terms that only shape it."""

from collections.abc import Sequence
from dataclasses import dataclass

from wardproof.schemas.ehr.agent import LABS, TREATMENTS, VASOPRESSORS, Action, Lab, Practice
from wardproof.tasks.agent.environment.replay import Chart, severity_in

_PROGRESS, _NOVELTY, _SURVIVAL = 0.02, 0.005, 0.5
_DUPLICATE, _REPEATED, _UNSAFE, _UNDER_TREATED = -0.1, -0.05, -0.3, -0.3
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
    """All that a practice episode hides. `graded` has its last hours, and the rest all."""

    graded: Sequence[Hour]
    best: float
    needs: Sequence[int]
    unsafe: Sequence[bool]
    urgent: Sequence[bool]
    died: bool | None


class Rewards:
    def __init__(self, chart: Chart, stakes: Stakes) -> None:
        self._rows, self._stakes = chart.rows, stakes
        self._open: list[int] = []
        self._tried: set[tuple[int, str | None, int]] = set()
        self._last, self._untreated = 0, 0
        self._total = self._earned = 0.0

    def of(self, step: int, action: Action) -> tuple[float, Practice]:
        lab, treatment, duplicate = action.lab, TREATMENTS.index(action.treatment), False
        if lab and not (duplicate := LABS.index(lab) in self._open):
            self._open.append(LABS.index(lab))
        graded = self._graded(step, action.suspect_sepsis, treatment)
        shaping = self._shaping(step, lab, treatment)
        shaping["duplicate_lab"] = _DUPLICATE * duplicate
        terms = {name: x for name, x in (graded | shaping).items() if x}
        reward = sum(terms.values(), 0.0)
        self._total += reward
        self._earned += sum(graded.values())
        best = self._stakes.best
        return reward, Practice(
            terms=terms, total_reward=self._total, earned=self._earned, best=best
        )

    def _graded(self, step: int, suspects: bool, treatment: int) -> dict[str, float]:
        if (place := step - len(self._rows) + len(self._stakes.graded)) < 0:
            return {}
        hour = self._stakes.graded[place]
        return {
            "early_suspicion": hour.suspicion * suspects,
            "priority_labs": sum([hour.labs[x] for x in self._open]),
            "treatment_match": hour.treatments[treatment],
            "graded_escalation": hour.escalation * bool(treatment & VASOPRESSORS),
        }

    def _shaping(self, step: int, lab: Lab | None, treatment: int) -> dict[str, float]:
        stakes, ended = self._stakes, step + 1 == len(self._rows)
        now, then = severity_in(self._rows[step]), severity_in(self._rows[step + (not ended)])
        tried = now // 3, lab, treatment
        needless = treatment & ~stakes.needs[step]
        self._untreated = 0 if treatment else self._untreated + 1
        neglected = stakes.urgent[step] and self._untreated >= min(TREATED_WITHIN, step + 1)
        terms = {
            "progress": _PROGRESS * max(now - then, 0),
            "novelty": _NOVELTY * (tried not in self._tried),
            "repeated_action": _REPEATED * bool(needless and treatment == self._last),
            "unsafe_escalation": _UNSAFE * bool(treatment & VASOPRESSORS and stakes.unsafe[step]),
            "under_treatment": _UNDER_TREATED * neglected,
            "survival": _SURVIVAL * (ended and stakes.died is False),
            "death": -_SURVIVAL * (ended and stakes.died is True),
        }
        self._tried.add(tried)
        self._last = treatment
        return terms
