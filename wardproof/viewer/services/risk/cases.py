"""The stays that a report's vendors got wrong, and reviewers' tags on them."""

from dataclasses import dataclass
from math import isnan
from typing import Any, Literal

import numpy as np

from wardproof.pipeline.rounds import reads_of
from wardproof.schemas.base import Bools, Floats
from wardproof.schemas.ehr.adjudication import WHY_WRONG
from wardproof.schemas.errors import InputError
from wardproof.store.tags import Tags
from wardproof.tasks.risk.metrics.alerts import alerted_before_onset
from wardproof.viewer.services.auth import UserContext
from wardproof.viewer.services.flowsheets import charts_of
from wardproof.viewer.services.reading import as_shown
from wardproof.viewer.services.results import log_opening
from wardproof.viewer.services.risk.risks import Risks, risks_of

Kind = Literal["missed", "false_alerts", "disagreements"]


@dataclass(frozen=True)
class Listed:
    """`peak` and `tag` are the chosen vendor's. `alerted` names all that alerted before onset."""

    case_id: str
    onset_hour: int | None
    hours: int
    peak: float | None
    alerted: list[str]
    tag: str | None


def cases(visit: UserContext, name: str, kind: Kind, vendor: str) -> list[Listed]:
    """Return the stays as the figures by stay count them, the vendor's surest mistakes first."""
    report = risks_of(visit, name)
    truth, entrant = report.scope.truth, report.entrant(vendor)
    alerted = {x: _alerted(report, x) for x in report.entrants}
    votes = np.sum(list(alerted.values()), axis=0)
    wanted = {
        "missed": truth.septic & ~alerted[vendor],
        "false_alerts": ~truth.septic & alerted[vendor],
        "disagreements": (votes > 0) & (votes < len(alerted)),
    }[kind]
    risk = np.where(truth.before_onset, entrant.answers.risk[report.scope.rows], np.nan)
    peaks, tags = (
        np.fmax.reduceat(risk, truth.timeline.starts),
        _tags(visit, report, vendor).by_case(),
    )
    stays = np.flatnonzero(wanted & truth.in_stay_figures)
    surest = np.nan_to_num(peaks[stays], nan=-np.inf) * np.where(truth.septic[stays], 1, -1)
    stays = stays[np.lexsort((surest, ~truth.septic[stays]))]
    columns = zip(
        truth.timeline.stay_ids[stays].tolist(),
        _or_none(truth.labels.onset_hours[stays]),
        truth.timeline.last_hours[stays].tolist(),
        _or_none(peaks[stays]),
        np.column_stack([x[stays] for x in alerted.values()]).tolist(),
        strict=True,
    )
    return [
        Listed(
            case,
            None if onset is None else int(onset),
            hours,
            peak,
            [x for x, did in zip(alerted, alerts, strict=True) if did],
            tags.get(case) if onset is None and kind == "false_alerts" else None,
        )
        for case, onset, hours, peak, alerts in columns
    ]


def open_case(visit: UserContext, name: str, case_id: str) -> dict[str, Any]:
    """Log that a case was opened, and return its flowsheet with every vendor's risk."""
    report = risks_of(visit, name)
    place, truth = _place(report, case_id), report.scope.truth
    stay, timeline = int(report.scope.stays[place]), report.cohort.stays.timeline
    log_opening(visit, report.kept, case=case_id)
    rows, risks = timeline.slice(stay), []
    for vendor, entrant in report.entrants.items():
        run, onset = entrant.provenance, truth.labels.onset_hours[place]
        risks.append(
            {
                "kind": "risk",
                "label": vendor,
                "first_hour": int(timeline.first_hours[stay]),
                "values": _or_none(entrant.answers.risk[rows]),
                "alerts": entrant.answers.alert[rows].tolist(),
                "threshold": None if run.own_alerts else run.threshold,
                "false_alert": bool(np.isnan(onset) and _alerted(report, vendor)[place]),
                "tag": _tags(visit, report, vendor).by_case().get(case_id),
            }
        )
    return {
        "report": name,
        "case_id": case_id,
        "flowsheet": charts_of(visit.shared, report.cohort.name).flowsheet(stay),
        "onset_hour": _or_none(truth.labels.onset_hours[place : place + 1])[0],
        "labels": report.evaluation.labels.name,
        "simulated": report.evaluation.labels.simulated_readers,
        "risks": risks,
        "reads": _reads(visit, report, case_id),
        "tags": list(WHY_WRONG.items()),
    }


def tag_alert(visit: UserContext, name: str, case_id: str, vendor: str, tag: str) -> None:
    """An empty tag takes back the one before."""
    report = risks_of(visit, name)
    place = _place(report, case_id)
    if tag not in (*WHY_WRONG, ""):
        raise InputError("There is no such tag. Choose one from the list.")
    if report.scope.truth.septic[place] or not _alerted(report, vendor)[place]:
        raise InputError("Only an alert in a never-septic stay can be tagged.")
    _tags(visit, report, vendor).add(case_id, tag)


def _place(report: Risks, case_id: str) -> int:
    if not len(found := np.flatnonzero(report.scope.truth.timeline.stay_ids == case_id)):
        raise InputError("This report did not score that stay. Choose one from a list.")
    return int(found[0])


def _alerted(report: Risks, vendor: str) -> Bools:
    alert = report.entrant(vendor).answers.alert[report.scope.rows]
    return alerted_before_onset(report.scope.truth, alert)


def _tags(visit: UserContext, report: Risks, vendor: str) -> Tags:
    run = report.entrant(vendor).provenance.run_hash
    return Tags(visit.session.workspace.audit, report.cohort.cases_hash, run)


def _reads(visit: UserContext, report: Risks, case_id: str) -> list[dict[str, Any]]:
    """Only an analyst sees who answered what, and the notes."""
    if not (visit.is_analyst and (made := report.evaluation.labels.adjudication)):
        return []
    reads = reads_of(
        visit.session, report.cohort.default_task, report.cohort.name, made.round
    ).latest(notes=True, case_id=case_id)
    return [as_shown(x) | {"reader": x.reader + ", arbiter" * (x.seat == "arbiter")} for x in reads]


def _or_none(values: Floats) -> list[float | None]:
    return [None if isnan(x) else x for x in values.tolist()]
