"""The committee's five questions, answered in sentences."""

from collections.abc import Iterable, Iterator

from wardproof.reports import formatting
from wardproof.reports.first_page import tried
from wardproof.reports.formatting import counted, decimal, percent, tenths, value_of, whole
from wardproof.schemas.ehr.import_summary import MIN_CELL_PATIENTS
from wardproof.schemas.ehr.summary import Counts
from wardproof.schemas.evaluation import ALWAYS, BASELINE
from wardproof.schemas.evidence import Evidence
from wardproof.tasks.risk.report import advice
from wardproof.tasks.risk.report.summary import unscored
from wardproof.tasks.risk.schemas.evaluation import ModelEvaluation, RiskEvaluation

_MAX_NAMED = 3


def to_the_committee(
    evaluation: RiskEvaluation, evidence: Evidence
) -> Iterator[tuple[str, list[str]]]:
    names = formatting.names(evaluation)
    usable = [key for key, model in formatting.shown(evaluation).items() if model.provenance]
    passing = [key for key in usable if _verdict(evaluation.vendors[key]) == "pass"]
    chosen = (passing or usable)[:1] if evaluation.cohort.septic_stays else []
    which = [*_verdicts(evaluation, names), *_ranking(evaluation, usable, chosen, names)]
    yield "Which vendor?", which
    if troubles := list(_troubles(evaluation, names)):
        yield "Take care.", troubles
    for key in chosen:
        model = evaluation.vendors[key]
        yield (
            "At what threshold?",
            [_own_utility(names[key], model), advice.on_threshold(evaluation, model)],
        )
        yield "How many alerts?", list(_alerts(names[key], model))
        yield "Does it fail some patients?", list(_groups(evaluation, model))
    yield (
        "Can we prove what was tested?",
        [
            "This report is signed, with the images, cohort, labels and plan.",
            tried(evidence),
        ],
    )


def _verdict(model: ModelEvaluation) -> str | None:
    return model.acceptance.verdict if model.acceptance else None


def _named(keys: Iterable[str], names: dict[str, str]) -> str:
    own = [names[key] for key in keys]
    return formatting.listed(own) if len(own) <= _MAX_NAMED else counted(len(own), "vendor")


def _verdicts(evaluation: RiskEvaluation, names: dict[str, str]) -> Iterator[str]:
    def with_verdict(verdict: str) -> list[str]:
        return [key for key, x in formatting.models(evaluation).items() if _verdict(x) == verdict]

    if not evaluation.plan.criteria:
        yield "The plan set no acceptance criteria, so no vendor is passed."
        return
    if passed := with_verdict("pass"):
        yield f"{_named(passed, names)} passed, meeting every criterion of the plan."
    elif evaluation.audience != "vendor":
        yield "No vendor passed."
    if failed := with_verdict("fail"):
        yield f"{_named(failed, names)} failed."
    if unclear := with_verdict("inconclusive"):
        yield f"For {_named(unclear, names)} the evidence is inconclusive."


def _ranking(
    evaluation: RiskEvaluation, usable: list[str], chosen: list[str], names: dict[str, str]
) -> Iterator[str]:
    verdicts = {(x.a, x.b, x.metric): x.verdict for x in evaluation.comparisons}

    def beats(a: str, b: str, metric: str = "utility") -> bool:
        return (
            verdicts.get((a, b, metric)) == "a_better" or verdicts.get((b, a, metric)) == "b_better"
        )

    ranked = [key for key in usable if evaluation.vendors[key].rank]
    if len(ranked) > 1:
        close = [other for other in ranked[1:] if not beats(ranked[0], other)]
        utilities = [evaluation.vendors[key].utility.value or 0 for key in ranked]
        caveat = "" if utilities[0] == max(utilities) else " once gaps are scored worst-case"
        yield f"{names[ranked[0]]} has the highest utility{caveat}" + (
            f", but was not shown to be better than {_named(close, names)}."
            if close
            else ", and was shown to be better than the other ranked vendors."
        )
    if not chosen:
        return
    best, clock = chosen[0], BASELINE + "los_steps"

    def against(baseline: str) -> str:
        if beats(best, baseline):
            return "better than"
        return "worse than" if beats(baseline, best) else "not shown to differ from"

    yield (
        f"On utility, {names[best]} is {against(BASELINE + 'sirs')} "
        f"the SIRS rule, and {against(clock)} a clock."
    )
    if "always" in evaluation.baselines and not beats(best, ALWAYS):
        verb = "did worse" if beats(ALWAYS, best) else "was not shown to do better"
        yield f"It {verb} than alerting always."
    logged = [x for x in ranked if x != best and not evaluation.vendors[x].was_run]
    others = [f"{against(x)} the model now in use, {names[x]}" for x in logged[:1]]
    rules = (BASELINE + x for x in ("qsofa", "news2"))
    if others := others + [f"worse than {names[x]}" for x in rules if beats(x, best)]:
        yield f"It is {', and '.join(others)}."
    if not beats(best, clock) and beats(best, clock, "stay.time_matched_auroc"):
        yield "Unlike the clock, it can tell apart patients who have stayed equally long."


def _troubles(evaluation: RiskEvaluation, names: dict[str, str]) -> Iterator[str]:
    for key, vendor in evaluation.vendors.items():
        name, cause = names[key], f" {vendor.faults[0].message}." if vendor.faults else ""
        if not vendor.valid:
            yield f"{name} is invalid and is not ranked: its answers depended on later hours."
        elif vendor.status == "failed":
            yield f"{name} scored no hour and is not ranked.{cause}"
        elif vendor.status == "incomplete":
            yield f"{name} left {unscored(vendor)} unscored.{cause}"
        elif cause:
            yield f"{name} scored every hour, but not without fault.{cause}"
        if vendor.look_ahead == "inconclusive":
            yield f"{name} could not be cleared of looking ahead."
    twins = [pair for pair in evaluation.similarities if pair.same_model]
    for pair in twins[:_MAX_NAMED]:
        other = "the baseline " * pair.b.startswith(BASELINE) + names[pair.b]
        yield f"{names[pair.a]} and {other} appear to be the same model."


def _own_utility(name: str, model: ModelEvaluation) -> str:
    run = model.provenance
    own = (
        "with its own alerts"
        if not run or run.own_alerts
        else f"at its threshold of {run.threshold:g}"
    )
    if model.utility.withheld:
        return f"The utility of {name} {own} is withheld."
    return f"{name} has a utility of {value_of(model.utility)} {own}."


def _alerts(name: str, model: ModelEvaluation) -> Iterator[str]:
    heard, raised = model.bedside.silenced, model.bedside.unsilenced
    if heard.alerts_per_100_patient_days.withheld:
        yield formatting.WHY_WITHHELD
        return
    yield (
        f"{name} would raise {tenths(heard.alerts_per_100_patient_days.value)} per 100 "
        f"patient-days with silencing, or {tenths(raised.alerts_per_100_patient_days.value)} "
        "without."
    )
    if needed := heard.number_needed_to_evaluate.value:
        share = "most alerts come" if needed < 1.5 else f"about one alert in {whole(needed)} comes"
        yield f"With silencing, {share} near an onset of sepsis."
    if model.lead_hours and (lead := model.lead_hours.median.value):
        yield (
            f"It alerts before onset in {value_of(model.stay.recall, percent)} of septic stays, "
            f"first at a median of {whole(lead)} h before."
        )


def _groups(evaluation: RiskEvaluation, model: ModelEvaluation) -> Iterator[str]:
    found = sorted(
        (value, f"{attribute.replace('_', ' ')} {name}")
        for attribute, groups in model.groups.items()
        for name, figures in groups.items()
        if len(groups) > 1 and (value := figures.hourly.auroc.value) is not None
        if _large_enough(evaluation.cohort.groups[attribute][name])
    )
    if len(found) < 2:
        yield "The groups are too few or too small to say."
        return
    (low, worst), (high, best) = found[0], found[-1]
    yield f"Its AUROC by hour runs from {decimal(low)} ({worst}) to {decimal(high)} ({best})."
    yield (
        f"That leaves out groups with under {MIN_CELL_PATIENTS} septic, or never-septic, "
        "patients. Some "
        "spread is chance."
    )


def _large_enough(group: Counts) -> bool:
    """In smaller groups the lowest figure is mostly chance. A copy holds no such group."""
    return all(patients >= MIN_CELL_PATIENTS for patients in group.cell_patients)
