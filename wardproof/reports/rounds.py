"""Words and tables about rounds of reading, for the terminal and the viewer alike."""

from collections.abc import Iterable, Iterator, Mapping

from wardproof.reports import formatting
from wardproof.reports.blocks import TextTable
from wardproof.reports.formatting import count, counted, decimal, percent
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


def strata(sample: Sample) -> TextTable:
    """The outcomes are given once there are any."""
    read = any(x.settled is not None for x in sample.strata)
    header = ["Rule's label", f"Alert by {sample.flag or 'one model'}", "Stays", "Drawn", "Chance"]
    rows = []
    for x in sample.strata:
        row = ["septic" if x.rule_septic else "not septic", "yes" if x.flagged else "no"]
        row += [count(x.stays), count(x.drawn), percent(x.drawn / x.stays) if x.stays else ""]
        weight = decimal(x.stays / x.settled, 1) if x.settled else ""
        rows.append(row + [count(x.settled), count(x.septic), weight] * read)
    return header + ["Settled", "Of them septic", "Weight"] * read, rows


def widths(expected: Mapping[str, Mapping[str, float | None]]) -> TextTable:
    metrics = list(next(iter(expected.values())))
    return ["Model", *map(formatting.metric_in_full, metrics)], [
        [name, *(decimal(own[x], 2) for x in metrics)] for name, own in expected.items()
    ]


def planned(plan: Round, stays: int, cohort_stays: int) -> Iterator[str]:
    each, case = -(-stays * plan.readers_of_each // len(plan.readers)), CASE_NOUNS[plan.task]
    rule = f"{counted(plan.each, 'reader')} for each" if plan.each else RULES[plan.rule]
    yield f"{counted(stays, case)}. {rule}."
    yield f"{formatting.listed(plan.readers)} each get up to {each:,}."
    if (sample := plan.sample) and (left_out := cohort_stays - (sample.stays or 0)):
        yield (
            f"The label set {sample.rule_labels} excludes {left_out:,} of the cohort's stays, so "
            "they cannot be drawn, and no figure will describe them."
        )
    if sample and sample.stays == stays:
        yield "That is every stay that can be drawn."
    if not sample and stays < cohort_stays:
        yield (
            f"The cohort's other {cohort_stays - stays:,} will not be read."
            if plan.each
            else "These stays are no random sample, so figures will describe them only."
        )
    if not (plan.arbiters or plan.each):
        yield "There is no arbiter, so a disputed stay will stay unsettled."
    if plan.saw_results:
        who = formatting.listed(plan.saw_results)
        also = ", or radiology reports" * bool(plan.form)
        yield f"Not blind: {who} saw results on this cohort{also}. Reports will say so."


def progress_table(rounds: Iterable[RoundProgress]) -> TextTable:
    header = ["Round", "Cohort", "State", "Cases", "Reads", "Settled", "With the arbiter"]
    rows = []
    for x in rounds:
        given, asked = map(sum, zip(*x.readers.values(), strict=True))
        names = [x.round.name, x.round.cohort, "closed" if x.closed else "open"]
        rows.append(
            [
                *names,
                count(x.stays),
                f"{given:,} of {asked:,}",
                count(x.settled),
                count(x.with_arbiter) if x.round.arbiters else "",
            ]
        )
    return header, rows
