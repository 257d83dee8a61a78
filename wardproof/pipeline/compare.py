"""`compare`: set validations side by side, and say what has changed for the worse."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from wardproof.catalog.report_folders import METRICS, check_for_comparison
from wardproof.catalog.session import Session
from wardproof.metrics import trends
from wardproof.metrics.comparison import simultaneous
from wardproof.pipeline.publish import publish_comparison
from wardproof.pipeline.report import StoredReport
from wardproof.reports import formatting, signing
from wardproof.schemas.comparison import (
    Concern,
    Trend,
    Trends,
    Validation,
    VendorInReport,
    VendorTrends,
)
from wardproof.schemas.errors import InputError
from wardproof.schemas.evaluation import AnyModelEvaluation
from wardproof.schemas.evidence import Evidence
from wardproof.schemas.metrics import Estimate, estimate_at
from wardproof.tasks.base import MonitoredMetrics
from wardproof.tasks.registry import task_named

_NOT_SCORING = {"labels", "subgroups", "max_unscored", "criteria", "resamples", "seed", "horizon"}
_UNCHANGED = Estimate(value=0, low=0, high=0)
_Values = Mapping[str, list[Estimate | None]]  # by metric, then report


def compare(
    session: Session, folders: Sequence[Path], margin: float, out: Path | None = None
) -> Trends:
    """The first report is the reference, and the last is judged against it."""
    if len(folders) < 2:
        raise InputError("Give two report folders or more, the earliest first.")
    if not 0 <= margin <= 1:
        raise InputError("--margin must be from 0 to 1, such as 0.02.")
    if out:
        check_for_comparison(session, out)
        _ = session.signer  # a fault in the key shows now
    signed = [_verified(x) for x in folders]
    reports = [_kept(session, *x) for x in zip(folders, signed, strict=True)]
    _check_alike(folders, reports)
    first, last = reports[0].evaluation, reports[-1].evaluation
    if not (names := [x for x in last.vendors if x in first.vendors]):
        raise InputError(
            f"{folders[0]} and {folders[-1]} have no vendor of the same name. To compare different "
            "vendors, validate them together."
        )
    session.workspace.audit.append("report.compare", reports=[x.record.name for x in reports])
    watched = task_named(last.task).monitored
    given = (last.vendors[x].provenance for x in names)
    inputs = list(dict.fromkeys(name for x in given if x for name in x.variables))
    same = len({x.cohort.same_cases for x in reports}) == 1
    drift = {} if same else task_named(last.task).cohorts.drift([x.cohort for x in reports], inputs)
    vendors = {name: _vendor(reports, name, watched) for name in names}
    concerns = [x for name in names for x in _concerns(name, vendors[name], watched, margin)]
    concerns += [
        Concern(kind="drift", vendor=None, subject=x) for x in drift if drift[x][-1].drifted
    ]
    found = Trends(
        task=last.task,
        margin=margin,
        reports=[_validation(*x) for x in zip(folders, reports, strict=True)],
        vendors=vendors,
        drift=drift,
        concerns=concerns,
        notes=[*_unlike(reports), *_gaps(reports, vendors), *_warnings(reports)],
    )
    if out:
        publish_comparison(session, out, found, [x.evaluation for x in reports], signed[-1])
    return found


def _verified(folder: Path) -> Evidence:
    checked = signing.verify(folder)
    if checked.problems or not checked.evidence:
        raise InputError(
            f"{folder} does not verify: {checked.problems[0]} Give the folder that `wardproof "
            "validate` wrote, or repeat that command."
        )
    if checked.evidence.compared:
        raise InputError(f"{folder} is itself a comparison. Give the reports that it is of.")
    return checked.evidence


def _kept(session: Session, folder: Path, evidence: Evidence) -> StoredReport:
    """Reports that were written apart can have the same figures, so the log's number decides."""
    metrics = evidence.files.get(METRICS, "")
    held = session.workspace.find("report", hash=metrics) if session.root.exists() else []
    if not held:
        raise InputError(
            f"{folder} is a copy for sharing, or was not written in {session.root}. Give the full "
            "report, and name its workspace with --workspace."
        )
    own = (x for x in held if x.name == str(evidence.audit_entries))
    return StoredReport(session, next(own, held[-1]).name)


def _check_alike(folders: Sequence[Path], reports: Sequence[StoredReport]) -> None:
    first, *later = (x.evaluation for x in reports)
    settings = first.plan.model_dump(exclude=_NOT_SCORING)
    for folder, own in zip(folders[1:], later, strict=True):
        both = f"{folders[0]} and {folder}"
        if own.task != first.task:
            raise InputError(
                f"{both} are for {first.task} and {own.task}. Give one task's reports."
            )
        if own.cohort.synthetic != first.cohort.synthetic:
            raise InputError(f"Of {both}, one is on synthetic patients. Leave that one out.")
        if unlike := next((x for x in settings if own.plan.model_dump()[x] != settings[x]), None):
            raise InputError(
                f"{both} differ in their `{unlike}`, so their figures mean different things. "
                "Validate them under one plan, which runs no vendor again."
            )


def _validation(folder: Path, report: StoredReport) -> Validation:
    own = report.evaluation
    always = own.baselines.get("always")
    return Validation(
        issued=report.record.details["issued"],
        cohort=own.cohort.name,
        labels=own.labels.name,
        tested=task_named(own.task).tested(own),
        synthetic=own.cohort.synthetic,
        manifest=hashlib.sha256((folder / signing.MANIFEST).read_bytes()).hexdigest(),
        alerting_always=estimate_at(always, "utility") if always else None,
    )


def _vendor(reports: Sequence[StoredReport], name: str, watched: MonitoredMetrics) -> VendorTrends:
    """A model that failed or looked ahead has no figures here, as it has none in its report."""
    entries = [x.evaluation.vendors.get(name) for x in reports]
    shown = [None if x is None or formatting.withheld(x) else x for x in entries]
    values = {
        metric: own
        for metric in filter(None, (*watched.higher_is_better, watched.alert_rate))
        for own in [[estimate_at(x, metric) if x else None for x in shown]]
        if any(x and x.value is not None for x in own)
    }
    unpaired = trends.unpaired_changes({x: (y[0], y[-1]) for x, y in values.items()})
    paired = _paired(reports[0], reports[-1], name, values)
    apart = len({x.cohort.same_cases for x in reports}) == len(reports)
    figures = {
        metric: Trend(
            values=own,
            change=paired.get(metric, unpaired[metric]),
            paired=metric in paired,
            slope=trends.slope(own) if apart else None,
        )
        for metric, own in values.items()
    }
    return VendorTrends(entries=[_entered(x) if x else None for x in entries], figures=figures)


def _entered(vendor: AnyModelEvaluation) -> VendorInReport:
    assert vendor.provenance, "only a baseline has none"
    return VendorInReport(
        version=vendor.provenance.version,
        status=vendor.status if vendor.valid else "invalid",
        verdict=vendor.acceptance.verdict if vendor.acceptance else "not_judged",
    )


def _paired(
    first: StoredReport, last: StoredReport, name: str, values: _Values
) -> dict[str, Estimate]:
    """On the same cases and labels, both runs are scored again on the same resamples.

    A figure is paired only if that gives both reports' values again. Another seed, for one,
    matches an agent's episodes otherwise.
    """
    ends = {
        metric: (a.value, b.value)
        for metric, (a, *_, b) in values.items()
        if a and b and a.value is not None and b.value is not None
    }
    before, after = ((x.cohort.cases_hash, x.evaluation.labels.hash) for x in (first, last))
    if before != after or not ends:
        return {}
    origins = (x.evaluation.vendors[name].provenance for x in (first, last))
    if len({x.run_hash for x in origins if x}) == 1:
        return {metric: _UNCHANGED for metric, (a, b) in ends.items() if _same(a, b)}
    if not (name in first.runs and name in last.runs):  # an incumbent has no run
        return {}
    session, own = last.session, last.evaluation
    session.progress.say(f"{name}: scoring both runs on the same resamples")
    parts = task_named(own.task)
    labels, _ = parts.load_labels(session, last.cohort.name, own.labels.name)
    runs = {"first": first.runs[name], "last": last.runs[name]}
    with threadpool_limits(1):  # more threads would change the last digits
        draws = parts.paired_samples(last.cohort, labels, runs, own.plan)
    old, new = draws["first"], draws["last"]
    again = [x for x, (a, b) in ends.items() if _same(old[x].value, a) and _same(new[x].value, b)]
    return dict(zip(again, simultaneous([new[x] - old[x] for x in again]), strict=True))


def _same(a: float, b: float) -> bool:
    return math.isclose(a, b, abs_tol=1e-9)


def _concerns(
    name: str, own: VendorTrends, watched: MonitoredMetrics, margin: float
) -> Iterator[Concern]:
    first, *_, last = (x.verdict for x in own.entries if x)
    if last == "fail" or (first, last) == ("pass", "inconclusive"):
        yield Concern(kind="verdict", vendor=name, subject=last)
    elif not any(
        y.change.low is not None for x, y in own.figures.items() if x != watched.alert_rate
    ):
        yield Concern(kind="not_compared", vendor=name, subject="performance")
    for metric, trend in own.figures.items():
        if metric != watched.alert_rate:
            if trends.has_fallen(trend.change, margin):
                yield Concern(kind="worse", vendor=name, subject=metric)
        elif trends.has_moved(trend.change, trend.values[0]):
            yield Concern(kind="alert_rate", vendor=name, subject=metric)


def _unlike(reports: Sequence[StoredReport]) -> Iterator[str]:
    """Yield what else differs between the reports, and could explain a change."""
    every = [x.evaluation for x in reports]
    ways = {(x.labels.description, getattr(x.labels, "rules_version", None)) for x in every}
    if len(ways) > 1:
        yield "The label sets were not all made in one way, which can change a figure by itself."
    elif len({(x.cohort.hash, x.labels.hash) for x in every}) > len({x.cohort.hash for x in every}):
        yield "One cohort was scored against different labels, which can change a figure by itself."
    if len({(x.plan.criteria, x.plan.max_unscored) for x in every}) > 1:
        yield "The plans' criteria differ, so the verdicts do not answer one question."
    if len({x.software_version for x in every}) > 1:
        yield "Different versions of wardproof wrote the reports."


def _gaps(reports: Sequence[StoredReport], vendors: Mapping[str, VendorTrends]) -> Iterator[str]:
    """Yield what the comparison cannot tell."""
    first, last = reports[0], reports[-1]
    every = {name for x in reports for name in x.evaluation.vendors}
    if gone := sorted(every - last.evaluation.vendors.keys()):
        yield f"Absent from the last report, and so not compared: {', '.join(gone)}."
    if new := sorted(last.evaluation.vendors.keys() - first.evaluation.vendors.keys()):
        yield f"Absent from the first report, and so not compared: {', '.join(new)}."
    for name, own in vendors.items():
        before, *_, after = (x.version for x in own.entries if x)
        if before != after and first.cohort.same_cases != last.cohort.same_cases:
            yield f"{name}: the version and the cohort both changed. Either can explain a change."
        blind = [
            formatting.metric_in_full(x) for x, y in own.figures.items() if y.change.low is None
        ]
        if 0 < len(blind) < len(own.figures):
            yield f"{name}: no interval, and so no concern, for the change in: {', '.join(blind)}."


def _warnings(reports: Sequence[StoredReport]) -> Iterator[str]:
    """Yield what the reports themselves warn of, once each."""
    numbers = defaultdict(list)
    for n, report in enumerate(reports, 1):
        for text in task_named(report.evaluation.task).warnings(report.evaluation):
            numbers[text].append(str(n))
    for text, own in numbers.items():
        where = f"Report{'s' * (len(own) > 1)} {formatting.listed(own)}: "
        yield text if len(own) == len(reports) else where + text
