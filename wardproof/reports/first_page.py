"""What a report of any task says first: what was tested, what to doubt, and who passed."""

from collections.abc import Iterable, Iterator, Sequence

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block
from wardproof.reports.formatting import counted, listed
from wardproof.schemas.evaluation import INTERVALS_VERSION, AnyEvaluation
from wardproof.schemas.evidence import Evidence


def opening(tested: str, warnings: Sequence[str]) -> Iterator[Block]:
    yield b.paragraph(f"We tested {tested}")
    if warnings:
        yield b.notice(warnings)


def first_page(
    subject: str, tested: str, warnings: Sequence[str], answers: Iterable[tuple[str, str]]
) -> Iterator[Block]:
    """`answers` has each question that a committee asks, and its answer."""
    yield b.section("verdict", subject)
    yield from opening(tested, warnings)
    yield from (b.paragraph(answer, lead=question) for question, answer in answers)


def about_runs(evaluation: AnyEvaluation) -> list[str]:
    """Return the warnings that a report of any task can need."""
    said = []
    if evaluation.audience != "hospital":
        said.append(f"This is a copy for sharing. {formatting.WHY_WITHHELD}")
    if evaluation.intervals_version < INTERVALS_VERSION:
        said.append(
            "An earlier version made these intervals, which can be wrong when few patients have "
            "the outcome. Validate again for new ones."
        )
    runs = [(x.display_name, x.provenance) for x in evaluation.vendors.values() if x.provenance]
    if local := [name for name, run in runs if run.isolation == "not isolated"]:
        said.append(
            f"Not isolated. With no Docker engine, {listed(local)} ran as local processes, "
            "which only wardproof's bundled models may do."
        )
    if relaxed := {text: None for _, run in runs for text in run.relaxations}:
        said.append(f"The operator relaxed the sandbox: {'; '.join(relaxed)}. The network was off.")
    return said


def about_intervals(evaluation: AnyEvaluation) -> str:
    """Say how the intervals were made."""
    plan = evaluation.plan
    resamples = f"{plan.resamples:,} resamples of patients, with seed {plan.seed}"
    if evaluation.intervals_version < INTERVALS_VERSION:
        return f"They are 95% bootstrap intervals from {resamples}."
    return (
        f"They are 95% intervals. Each figure's variance comes from {resamples}. Each end then "
        "allows for one more patient who would pull the figure that way, so intervals are wide "
        "when few patients have the outcome."
    )


def passed(evaluation: AnyEvaluation) -> str:
    """Say which vendors passed the plan, and which did not."""
    names, models = formatting.names(evaluation), formatting.models(evaluation).items()
    verdicts = {key: x.acceptance.verdict for key, x in models if x.acceptance}
    said = [] if evaluation.plan.criteria else ["The plan set no criteria, so none is passed."]
    verbs = {"pass": "passed", "inconclusive": "could not be judged either way", "fail": "failed"}
    for verdict, verb in verbs.items():
        if own := [names[key] for key, x in verdicts.items() if x == verdict]:
            said.append(f"{listed(own)} {verb}.")
    return " ".join(said)


def tried(evidence: Evidence) -> str:
    history = evidence.history
    said = (
        f"This cohort has also been tried with {counted(history.other_plans, 'other plan')} and "
        f"{counted(history.other_vendor_versions, 'other vendor version')}"
    )
    if not history.other_plans and not history.other_vendor_versions:
        said = "No other plan and no other vendor version has been tried on this cohort"
    elif history.other_plans:
        said += " (other labels count as another plan)"
    if evidence.audience == "vendor":
        said += ", apart from any other vendors in the full report"
    again = counted(history.other_runs, "other run")
    return said + (f", and these versions have had {again}." if history.other_runs else ".")
