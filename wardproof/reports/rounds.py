"""Words and tables about rounds of reading, for the terminal and the viewer alike."""

from collections.abc import Iterable, Iterator, Mapping
from math import ceil

from wardproof.reports import formatting
from wardproof.reports.blocks import TextTable
from wardproof.reports.formatting import count, count_of, decimal, percent
from wardproof.schemas.base import CASE_NOUNS
from wardproof.schemas.ehr.adjudication import Rule, Sample
from wardproof.schemas.reads import OVERTURNED_OTHERS, OVERTURNED_SEPTIC, Round, RoundProgress

RULES: dict[Rule, str] = {
    "majority": "Three readers, with a majority of two",
    "arbiter": "Two readers, and an arbiter for disagreements",
}
ABOUT_WIDTHS = (
    "Expect 95% intervals about this wide, from end to end. They come from simulated readers who "
    f"overturn {OVERTURNED_SEPTIC:.0%} of the rule's septic stays and {OVERTURNED_OTHERS:.0%} of "
    "its others."
)


def strata_table(sample: Sample) -> TextTable:
    """Return a table of a sample's strata. The outcomes are given once there are any."""
    has_outcomes = any(stratum.settled is not None for stratum in sample.strata)
    header = ["Rule's label", f"Alert by {sample.flag or 'one model'}", "Stays", "Drawn", "Chance"]
    if has_outcomes:
        header += ["Settled", "Of them septic", "Weight"]
    rows = []
    for stratum in sample.strata:
        row = [
            "septic" if stratum.rule_septic else "not septic",
            "yes" if stratum.flagged else "no",
            count(stratum.stays),
            count(stratum.drawn),
            percent(stratum.drawn / stratum.stays) if stratum.stays else "",
        ]
        if has_outcomes:
            weight = decimal(stratum.stays / stratum.settled, 1) if stratum.settled else ""
            row += [count(stratum.settled), count(stratum.septic), weight]
        rows.append(row)
    return header, rows


def widths_table(expected: Mapping[str, Mapping[str, float | None]]) -> TextTable:
    """Return a table of how wide each model's intervals are expected to be, by metric."""
    metrics = list(next(iter(expected.values())))
    rows = [
        [model, *(decimal(by_metric[metric], 2) for metric in metrics)]
        for model, by_metric in expected.items()
    ]
    return ["Model", *map(formatting.full_label, metrics)], rows


def describe_round(plan: Round, n_cases: int, cohort_size: int) -> Iterator[str]:
    """Yield sentences on what a round will ask of its readers, and what it will not show."""
    per_reader = ceil(n_cases * plan.readers_per_case / len(plan.readers))
    rule = f"{count_of(plan.each, 'reader')} for each" if plan.each else RULES[plan.rule]
    yield f"{count_of(n_cases, CASE_NOUNS[plan.task])}. {rule}."
    yield f"{formatting.join_with_and(plan.readers)} each get up to {per_reader:,}."
    sample = plan.sample
    left_out = cohort_size - (sample.stays or 0) if sample else 0
    if sample and left_out:
        yield (
            f"The label set {sample.rule_labels} excludes {left_out:,} of the cohort's stays, so "
            "they cannot be drawn, and no figure will describe them."
        )
    if sample and sample.stays == n_cases:
        yield "That is every stay that can be drawn."
    if not sample and n_cases < cohort_size:
        yield (
            f"The cohort's other {cohort_size - n_cases:,} will not be read."
            if plan.each
            else "These stays are no random sample, so figures will describe them only."
        )
    if not (plan.arbiters or plan.each):
        yield "There is no arbiter, so a disputed stay will stay unsettled."
    if plan.saw_results:
        who = formatting.join_with_and(plan.saw_results)
        also = ", or radiology reports" if plan.form else ""
        yield f"Not blind: {who} saw results on this cohort{also}. Reports will say so."


def progress_table(rounds: Iterable[RoundProgress]) -> TextTable:
    """Return a table of how far each round has come."""
    header = ["Round", "Cohort", "State", "Cases", "Reads", "Settled", "With the arbiter"]
    rows = []
    for progress in rounds:
        given, asked = map(sum, zip(*progress.readers.values(), strict=True))
        rows.append(
            [
                progress.round.name,
                progress.round.cohort,
                "closed" if progress.closed else "open",
                count(progress.stays),
                f"{given:,} of {asked:,}",
                count(progress.settled),
                count(progress.with_arbiter) if progress.round.arbiters else "",
            ]
        )
    return header, rows
