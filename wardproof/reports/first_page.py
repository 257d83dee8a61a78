"""What a report of any task says first: what was tested, what to doubt, and who passed."""

from collections.abc import Iterable, Iterator, Sequence

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block
from wardproof.reports.formatting import count_of, join_with_and
from wardproof.schemas.evaluation import INTERVALS_VERSION, AnyEvaluation
from wardproof.schemas.evidence import Evidence


def opening(tested: str, warnings: Sequence[str]) -> Iterator[Block]:
    """Yield the sentence that says what was tested, and any warnings."""
    yield b.paragraph(f"We tested {tested}")
    if warnings:
        yield b.notice(warnings)


def first_page(
    subject: str, tested: str, warnings: Sequence[str], answers: Iterable[tuple[str, str]]
) -> Iterator[Block]:
    """Yield the first page of a report.

    `answers` has each question that a committee asks, and its answer.
    """
    yield b.section("verdict", subject)
    yield from opening(tested, warnings)
    yield from (b.paragraph(answer, lead=question) for question, answer in answers)


def run_warnings(evaluation: AnyEvaluation) -> list[str]:
    """Return the warnings that a report of any task can need."""
    warnings = []
    if evaluation.audience != "hospital":
        warnings.append(f"This is a copy for sharing. {formatting.WHY_WITHHELD}")
    if evaluation.intervals_version < INTERVALS_VERSION:
        warnings.append(
            "An earlier version made these intervals, which can be wrong when few patients have "
            "the outcome. Validate again for new ones."
        )
    runs = [
        (vendor.display_name, vendor.provenance)
        for vendor in evaluation.vendors.values()
        if vendor.provenance
    ]
    local = [name for name, run in runs if run.isolation == "not isolated"]
    if local:
        warnings.append(
            f"Not isolated. With no Docker engine, {join_with_and(local)} ran as local processes, "
            "which only wardproof's bundled models may do."
        )
    relaxed = dict.fromkeys(text for _, run in runs for text in run.relaxations)
    if relaxed:
        warnings.append(
            f"The operator relaxed the sandbox: {'; '.join(relaxed)}. The network was off."
        )
    return warnings


def describe_intervals(evaluation: AnyEvaluation) -> str:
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


def describe_verdicts(evaluation: AnyEvaluation) -> str:
    """Say which vendors passed the plan, and which did not."""
    names = formatting.model_names(evaluation)
    verdicts = {
        key: model.acceptance.verdict
        for key, model in formatting.ranked_models(evaluation).items()
        if model.acceptance
    }
    sentences = [] if evaluation.plan.criteria else ["The plan set no criteria, so none is passed."]
    verbs = {"pass": "passed", "inconclusive": "could not be judged either way", "fail": "failed"}
    for verdict, verb in verbs.items():
        vendors = [names[key] for key in verdicts if verdicts[key] == verdict]
        if vendors:
            sentences.append(f"{join_with_and(vendors)} {verb}.")
    return " ".join(sentences)


def describe_attempts(evidence: Evidence) -> str:
    """Say what other plans, vendor versions and runs have been tried on this cohort."""
    history = evidence.history
    sentence = (
        f"This cohort has also been tried with {count_of(history.other_plans, 'other plan')} and "
        f"{count_of(history.other_vendor_versions, 'other vendor version')}"
    )
    if not history.other_plans and not history.other_vendor_versions:
        sentence = "No other plan and no other vendor version has been tried on this cohort"
    elif history.other_plans:
        sentence += " (other labels count as another plan)"
    if evidence.audience == "vendor":
        sentence += ", apart from any other vendors in the full report"
    if history.other_runs:
        sentence += f", and these versions have had {count_of(history.other_runs, 'other run')}"
    return sentence + "."
