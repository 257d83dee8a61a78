"""The first page: what was found, for a committee that may read no further."""

from collections.abc import Iterator

from wardproof.reports import blocks as b
from wardproof.reports import charts, summary, wording
from wardproof.reports.blocks import Block, Cell
from wardproof.reports.sections.rows import name_cell
from wardproof.reports.wording import counted, decimal, listed, percent
from wardproof.schemas.evaluation import Evaluation, ModelEvaluation

_MAX_VENDORS_WITH_CHART = 4


def blocks(evaluation: Evaluation) -> Iterator[Block]:
    yield b.section("Sepsis model validation")
    yield b.paragraph(f"We tested {summary.tested(evaluation)}")
    if warnings := summary.warnings(evaluation):
        yield b.notice(warnings)
    yield b.heading("What we found")
    yield from map(b.paragraph, _findings(evaluation))
    header = ["Model", "Rank", "Utility", "Septic stays alerted before onset"]
    header += ["Never-septic stays alerted", "Time-matched AUROC", "Hours unscored", "Look-ahead"]
    yield b.table(header, [_row(key, x) for key, x in wording.models(evaluation).items()])
    yield b.note(
        "Small figures are 95% intervals. Unscored hours count as lowest risk and no alert."
    )
    if len(evaluation.vendors) <= _MAX_VENDORS_WITH_CHART and evaluation.cohort.septic_stays:
        svg = charts.intervals(
            charts.series(evaluation),
            {
                "Utility": (lambda x: x.utility, 0),
                "Time-matched AUROC": (lambda x: x.stay.time_matched_auroc, 0.5),
            },
        )
        yield b.picture(svg, "The table's utility and time-matched AUROC, with their intervals.")
    yield b.heading("How to read this page")
    yield b.terms(_GLOSSARY)


_GLOSSARY = (
    (
        "Utility",
        "Credit for timely alerts, less the cost of false ones. Never alerting scores 0, and "
        "perfect timing scores 1. Below 0 is worse than silence.",
    ),
    (
        "Time-matched AUROC",
        "How often a patient about to become septic gets a higher risk than one who is not, at "
        "the same point in the stay. 0.5 is chance, and 1 is perfect.",
    ),
    (
        "Baselines",
        "What needs no vendor. The clock knows only time in the ICU; SIRS is a bedside rule.",
    ),
    (
        "Look-ahead",
        "Using later hours to score earlier ones, which no model can do at the bedside. It is "
        "impossible for a model fed hour by hour; a model given whole stays is audited.",
    ),
)


def _row(key: str, model: ModelEvaluation) -> list[Cell]:
    figures = [
        str(model.rank or ""),
        b.figure(model.utility),
        b.figure(model.stay.recall, percent),
        b.figure(model.stay.never_septic_alerted, percent),
        b.figure(model.stay.time_matched_auroc),
    ]
    if reason := wording.withheld(model):
        figures = [b.alarm(reason, span=len(figures))]
    stays = f"in {counted(model.unscored_stays, 'stay')}" if model.unscored_stays else ""
    unscored = b.two_lines(f"{model.unscored_hours:,}", stays, strong=bool(stays))
    look_ahead = wording.LOOK_AHEAD[model.look_ahead]
    return [name_cell(key, model), *figures, unscored, look_ahead]


def _findings(evaluation: Evaluation) -> Iterator[str]:
    names = {key: x.display_name for key, x in wording.models(evaluation).items()}
    ranked = [key for key, x in wording.models(evaluation).items() if x.rank]
    verdicts = {(x.a, x.b): x.verdict for x in evaluation.comparisons if x.metric == "utility"}

    def beats(a: str, other: str) -> bool:
        return verdicts.get((a, other)) == "a_better" or verdicts.get((other, a)) == "b_better"

    if len(ranked) > 1:
        first, *others = ranked
        close = [names[other] for other in others if not beats(first, other)]
        yield (
            f"{names[first]} ranks first, with a utility of "
            f"{decimal(evaluation.vendors[first].utility.value)}"
            + (
                f", but was not shown to be better than {listed(close)}."
                if close
                else ", and is better than every other ranked vendor."
            )
        )
    for key, baseline in (("baseline:los_steps", "a clock"), ("baseline:sirs", "the SIRS rule")):
        better = [names[x] for x in ranked if beats(x, key)]
        worse = [names[x] for x in ranked if beats(key, x)]
        if ranked:
            yield (
                f"{listed(better)} did better than {baseline}."
                if better
                else f"No vendor was shown to do better than {baseline}."
            ) + (f" {listed(worse)} did worse." if worse else "")
    for vendor in evaluation.vendors.values():
        if trouble := _trouble(vendor):
            yield f"{vendor.display_name} {trouble}"
    if not ranked:
        yield "No vendor could be ranked."


def _trouble(vendor: ModelEvaluation) -> str:
    cause = f" {vendor.faults[0].message}." if vendor.faults else ""
    if not vendor.valid:
        return "is invalid and is not ranked: its answers for an hour depended on later hours."
    if vendor.status == "failed":
        return f"scored no hour and is not ranked.{cause}"
    said = []
    if vendor.status == "incomplete":
        hours, stays = (
            counted(vendor.unscored_hours, "hour"),
            counted(vendor.unscored_stays, "stay"),
        )
        said.append(f"left {hours} in {stays} unscored.{cause}")
    elif cause:
        said.append(f"scored every hour, but not without fault.{cause}")
    if vendor.audit and vendor.look_ahead == "inconclusive":
        said.append(
            f"{'It ' * len(said)}could not be cleared of looking ahead. {vendor.audit.reason}"
        )
    return " ".join(said)
