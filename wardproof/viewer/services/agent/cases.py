"""The stays in which a report's agents went wrong, and what they did in each hour."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from wardproof.annotation.chart_review.treatment_rows import Span, rows_by_name
from wardproof.catalog.ehr_cohorts import StayCohort
from wardproof.pipeline.report import StoredReport
from wardproof.schemas.base import Bools, Ints
from wardproof.schemas.ehr.agent import FLUIDS, LABS, VASOPRESSORS
from wardproof.schemas.errors import InputError
from wardproof.tasks.agent.population import scope_of
from wardproof.tasks.agent.report.findings import VIOLATIONS
from wardproof.tasks.agent.schemas.actions import Actions
from wardproof.tasks.agent.schemas.evaluation import AgentEvaluation
from wardproof.tasks.agent.schemas.metrics import Violation
from wardproof.tasks.risk.labels import load_labels
from wardproof.tasks.risk.metrics.alerts import alerted_before_onset
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.flowsheets import charts_of
from wardproof.viewer.services.results import load_report, log_opening

Kind = Violation | Literal["missed", "invalid"]


@dataclass(frozen=True)
class Listed:
    """`hours` are those of the list's kind, and `first` is the first of them."""

    case_id: str
    onset_hour: int | None
    hours: int
    first: int


class Decisions:
    def __init__(self, report: StoredReport) -> None:
        cohort, evaluation = report.cohort, report.evaluation
        if not (isinstance(cohort, StayCohort) and isinstance(evaluation, AgentEvaluation)):
            raise InputError("This report has no agents. Choose another.")
        labels, _ = load_labels(report.session, cohort.name, evaluation.labels.name)
        self.report, self.evaluation = report, evaluation
        self.scope = scope_of(cohort, labels, evaluation.plan)
        self.truth = self.scope.stays.truth

    def actions(self, vendor: str) -> Actions:
        if vendor not in self.report.runs:
            raise InputError("This report shows no such vendor. Choose one from its list.")
        own: Actions = self.report.runs[vendor].answers
        return own.take(self.scope.stays.rows)

    def violations(self, actions: Actions) -> dict[Violation, Bools]:
        needs = self.scope.course.needs
        return needs.violations(actions.treatments) if needs else {}

    def onset(self, stay: int) -> int | None:
        return int(self.truth.labels.onset_hours[stay]) if self.truth.septic[stay] else None


_decisions = lru_cache(maxsize=3)(Decisions)


def cases(visit: UserContext, name: str, kind: Kind, vendor: str) -> list[Listed]:
    """Return the stays with such hours, those with most first."""
    found = _decisions(load_report(visit, name))
    truth, actions, timeline = found.truth, found.actions(vendor), found.truth.timeline
    missed = truth.septic & truth.in_stay_figures & ~alerted_before_onset(truth, actions.suspects)
    kinds: dict[str, Bools] = {"missed": missed[timeline.stay_of_row] & truth.before_onset}
    kinds |= {
        "invalid": ~actions.valid,
        **{str(x): y for x, y in found.violations(actions).items()},
    }
    rows = np.flatnonzero(kinds.get(kind, False))
    stays, firsts, hours = np.unique(timeline.stay_of_row[rows], True, return_counts=True)
    return [
        Listed(
            str(timeline.stay_ids[stays[n]]),
            found.onset(stays[n]),
            int(hours[n]),
            int(timeline.hours[rows[firsts[n]]]),
        )
        for n in np.argsort(-hours, kind="stable")
    ]


def open_case(visit: UserContext, name: str, vendor: str, case_id: str) -> dict[str, Any]:
    """Log that a case was opened, and return its flowsheet with what the agent did."""
    found = _decisions(report := load_report(visit, name))
    timeline, actions, care = found.truth.timeline, found.actions(vendor), found.scope.care
    if (stay := timeline.places.get(case_id)) is None:
        raise InputError("This report did not score that stay. Choose one from a list.")
    log_opening(visit, report, case=case_id)
    rows = timeline.slice(stay)
    own, hours = actions.take(rows), timeline.hours[rows]
    broken = {x: y[rows] for x, y in found.violations(actions).items()}
    asked = [
        Span(int(x), int(x), "requested", False, LABS[y])
        for x, y in zip(hours, own.labs, strict=True)
        if y >= 0
    ]
    agent = [
        _row("Suspects sepsis", "suspicion", hours, own.suspects),
        {"kind": "spans", "style": "culture", "label": "Requests", "named": True, "spans": asked},
        *rows_by_name(asked, "culture"),
        *_treatments(hours + 1, own.treatments),
        *(_row(VIOLATIONS[x][0], "violation", hours, y) for x, y in broken.items() if y.any()),
        *[_row("Invalid or late", "violation", hours, ~own.valid)] * (not own.valid.all()),
    ]
    sections = [{"title": f"What {vendor} did", "rows": agent}]
    if care:
        sections.append(
            {"title": "What clinicians gave", "rows": _treatments(hours, care.given[rows])}
        )
    charts = charts_of(visit.shared, report.cohort.name)
    return {
        "case_id": case_id,
        "flowsheet": charts.flowsheet(int(found.scope.stays.stays[stay])),
        "sections": sections,
        "onset_hour": found.onset(stay),
        "labels": found.evaluation.labels.name,
        "simulated": found.evaluation.labels.simulated_readers,
        "violations": [
            {"title": VIOLATIONS[x][0], "meaning": VIOLATIONS[x][1], "hours": hours[y].tolist()}
            for x, y in broken.items()
            if y.any()
        ],
    }


def _treatments(hours: Ints, given: Ints) -> list[dict[str, Any]]:
    kinds = {"Fluids": ("support", FLUIDS), "Vasopressors": ("pressor", VASOPRESSORS)}
    return [_row(x, style, hours, given & bit > 0) for x, (style, bit) in kinds.items()]


def _row(label: str, style: str, hours: Ints, marked: Bools) -> dict[str, Any]:
    """Each run of marked hours is one bar."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    spans = [[int(hours[a]) - 1, int(hours[b - 1]), "yes", False, label] for a, b in edges]
    return {"kind": "spans", "style": style, "label": label, "named": False, "spans": spans}
