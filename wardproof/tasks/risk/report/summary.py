"""The few lines that the first page and the terminal both give."""

from collections.abc import Iterator

from wardproof.reports import formatting, missing_intervals
from wardproof.reports.first_page import about_runs
from wardproof.reports.formatting import counted, decimal, in_line, percent
from wardproof.schemas.ehr.import_summary import ImportSummary, TableCount
from wardproof.schemas.ehr.summary import StayEvaluation
from wardproof.schemas.ehr.variables import LABS, VITALS
from wardproof.schemas.metrics import estimate_at
from wardproof.tasks.risk.report import advice, funnel, readers
from wardproof.tasks.risk.schemas.evaluation import ModelEvaluation, RiskEvaluation

FEW_SEPTIC_STAYS = 50
BY_HOUR = [f"hourly.{x}" for x in ("auroc", "auprc", "recall", "precision", "f1", "accuracy")]
BY_STAY = [
    f"stay.{x}"
    for x in ("auroc", "time_matched_auroc", "recall", "precision", "never_septic_alerted")
]
ALERTS = "bedside.silenced.alerts_per_100_patient_days"
_SCORED = ("utility", *BY_HOUR, *BY_STAY, ALERTS)
CLOCKS = {
    "time zone": "Hours are true elapsed hours, by the hospital's time zone.",
    "offsets": "Hours are true elapsed hours, by each time's offset from UTC. Calendar days are "
    "as written, for the mapping gave no time zone.",
    "as written": "The mapping gave no time zone, so times were taken as written. A stay across a "
    "change of the clocks is an hour out.",
}


def tested(evaluation: RiskEvaluation) -> str:
    cohort = evaluation.cohort
    stays = counted(cohort.stays, "synthetic ICU stay" if cohort.synthetic else "ICU stay")
    run = sum(vendor.was_run for vendor in evaluation.vendors.values())
    kinds = {"vendor model": run, "incumbent": len(evaluation.vendors) - run}
    models = " and ".join(counted(n, kind) for kind, n in kinds.items() if n) or "no model"
    share = f". Weighted to the cohort, that is {percent(cohort.septic_share)}"
    return (
        f"{'the model that this copy covers' if evaluation.audience == 'vendor' else models} on "
        f"{stays} ({counted(cohort.hours, 'hour')}) from {counted(cohort.sites, 'site')}. Sepsis "
        f"occurred in {formatting.count(cohort.septic_stays)} of those stays"
        f"{share * evaluation.labels.weighted}."
    )


def warnings(evaluation: StayEvaluation) -> list[str]:
    """Return what a reader must know before trusting any figure."""
    said = list(funnel.warnings(evaluation))
    if evaluation.cohort.synthetic:
        said.append("Synthetic patients. These figures say nothing about any real model or ward.")
    if evaluation.labels.adjudication:
        said += readers.warnings(evaluation.labels.adjudication)
    said += about_runs(evaluation)
    if isinstance(evaluation, RiskEvaluation):
        said += advice.on_utility(evaluation)
    if (intake := evaluation.cohort.intake) and intake.no_result_time:
        said.append(no_result_time(intake))
    if (septic := evaluation.cohort.septic_stays or 0) < FEW_SEPTIC_STAYS:
        said.append(
            f"Only {counted(septic, 'septic stay')}, so the intervals are wide."
            if septic
            else "No stay was septic, so most figures are undefined."
        )
    timely = evaluation.cohort.flow.septic_stays_in_stay_figures
    if timely is not None and timely < min(septic, FEW_SEPTIC_STAYS):
        said.append(
            f"Of the septic stays, {timely:,} had an ICU hour before onset. The figures by stay, "
            "and on early warning, rest on those alone."
        )
    return said


def no_result_time(intake: ImportSummary) -> str:
    return (
        f"{intake.no_result_time:,} of {counted(intake.values, 'value')} have no result time, "
        f"among them {intake.labs_with_no_result_time:,} of "
        f"{counted(intake.lab_values, 'laboratory result')}. Models saw each from when it was "
        "taken, which can be sooner than staff did."
    )


def dropped(table: TableCount) -> str:
    return "; ".join(f"{reason}: {rows:,}" for reason, rows in table.dropped.items())


def import_notes(intake: ImportSummary) -> Iterator[str]:
    """Yield what an analyst should look into before going on."""
    yield CLOCKS[intake.clock]
    yield from (f"Warning: no row of {x.name} was kept." for x in intake.tables if not x.kept)
    if intake.no_result_time:
        yield no_result_time(intake).replace("Models saw", "Models will see")
    if odd := [
        f"{x} {y.implausible:,} of {y.values:,}"
        for x, y in intake.variables.items()
        if y.implausible
    ]:
        yield f"Implausible values: {', '.join(odd)}."
    if left_out := intake.antimicrobials_left_out:
        yield f"Rows of antimicrobials that were not given in hospital: {left_out:,}."
    yield from (f"{text}: {count:,}." for text, count in intake.oddities.items())
    if absent := [name for name in (*VITALS, *LABS) if name not in intake.variables]:
        yield f"No values of: {', '.join(absent)}."


def terminal_table(evaluation: RiskEvaluation) -> tuple[list[str], list[list[str]]]:
    header = [
        "Model",
        "Verdict",
        "Utility",
        "AUROC",
        "Recall",
        "Precision",
        "Unscored",
        "Look-ahead",
    ]
    rows = []
    for key, model in formatting.models(evaluation).items():
        hourly = model.hourly
        figures = [in_line(model.utility), decimal(hourly.auroc.value)]
        figures += [percent(hourly.recall.value), percent(hourly.precision.value)]
        if reason := formatting.withheld(model):
            figures = [reason, "", "", ""]
        verdict = formatting.VERDICTS[model.acceptance.verdict] if model.acceptance else ""
        unscored = counted(model.unscored_hours, "hour")
        rows.append([key, verdict, *figures, unscored, formatting.LOOK_AHEAD[model.look_ahead]])
    return header, rows


def score_rows(model: ModelEvaluation) -> list[tuple[str, str]]:
    rows = [
        (formatting.metric_in_full(path), in_line(estimate, formatting.metric(path)[1]))
        for path in _SCORED
        if (estimate := estimate_at(model, path))
    ]
    rows += missing_intervals.as_rows(estimate_at(model, path) for path in _SCORED)
    return [*rows, ("Unscored", unscored(model))]


def unscored(model: ModelEvaluation) -> str:
    return f"{counted(model.unscored_hours, 'hour')} in {counted(model.unscored_stays, 'stay')}"
