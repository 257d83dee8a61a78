"""Words and tables about rounds and readers, for the PDF, the terminal and the viewer alike."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from wardproof.reports import formatting, missing_intervals
from wardproof.reports.formatting import count, counted, decimal, in_line, percent
from wardproof.schemas.base import CASES
from wardproof.schemas.ehr.adjudication import Adjudication, Agreement, Rule, Sample
from wardproof.schemas.ehr.labels import Labels
from wardproof.schemas.evaluation import LabelSummary
from wardproof.schemas.reads import (
    OVERTURNED_OTHERS,
    OVERTURNED_SEPTIC,
    Round,
    RoundRequest,
    Standing,
)

Table = tuple[list[str], list[list[str]]]
Told = tuple[list[str], Table, list[str]]  # of a new label set: lines, pairs of readers, warnings

RULES: dict[Rule, str] = {
    "majority": "Three readers, with a majority of two",
    "arbiter": "Two readers, and an arbiter for disagreements",
}
CALLS = {"septic": "Septic", "not_septic": "Not septic", "cannot_tell": "Cannot tell"}
ABOUT_WIDTHS = (
    "Expect 95% intervals about this wide, from end to end. They come from simulated readers who "
    f"overturn {OVERTURNED_SEPTIC:.0%} of the rule's septic stays and {OVERTURNED_OTHERS:.0%} of "
    "its others."
)


def simulated(labels: LabelSummary) -> bool:
    return bool(labels.adjudication and labels.adjudication.simulated)


def warnings(summary: Adjudication) -> Iterator[str]:
    """Yield what must be known before trusting any figure that rests on these labels."""
    settled = None
    if summary.asked is not None and summary.unsettled is not None:
        settled = summary.asked - summary.unsettled
    stays = "some stays" if settled is None else counted(settled, "stay")
    if summary.simulated:
        yield "Simulated readers. These labels rest on answers that no clinician gave."
    if summary.describes == "cohort_by_weights" and summary.sample:
        frame = "the cohort" if summary.sample.stays is None else f"{summary.sample.stays:,}"
        yield (
            f"Readers settled {stays} of a stratified random sample from {frame}. Figures are "
            "weighted back to all those stays, on which unscored hours are counted too."
        )
        if summary.unsettled != 0:
            left = (
                f"the {counted(summary.unsettled, 'unsettled stay')}"
                if summary.unsettled
                else "any unsettled stay"
            )
            yield (
                f"The weights take {left} to be like the settled ones of the same stratum, which "
                "hard cases may not be."
            )
    if summary.describes == "labelled_stays_only":
        why = "no sampling design weights them"
        if summary.sample:
            why = "a stratum of the sample has too few to weight"
        yield (
            f"The labels cover {stays}, not the whole cohort, and {why}. The figures describe "
            "those stays only."
        )
    spread = summary.agreement.onset_spread
    if summary.onset_within is None and spread and spread.largest > RoundRequest.onset_within:
        yield (
            f"Readers' onsets for one stay are up to {spread.largest:g} hours apart. No limit was "
            "set, so a majority's median stands however far apart they are."
        )
    if seen := summary.readers_who_saw_results:
        yield f"Not wholly blind: {counted(seen, 'reader')} had seen results on this cohort before."


def label_counts(name: str, labels: Labels) -> Iterator[str]:
    kept = labels.excluded == ""
    yield f"Labels {name}: {labels.septic[kept].sum():,} septic stays of {kept.sum():,}"
    for reason, stays in Counter(labels.excluded[~kept].tolist()).most_common():
        yield f"Excluded, {reason}: {stays:,}"


def frozen(labels: Labels, summary: Adjudication, name: str, names: Mapping[str, str]) -> Told:
    lines = [*label_counts(name, labels), *map(": ".join, agreement(summary.agreement))]
    return lines, pairs(summary.agreement, names), list(warnings(summary))


def agreement(found: Agreement) -> Iterator[tuple[str, str]]:
    yield "Read twice or more", count(found.stays)
    yield "Fleiss' kappa", in_line(found.fleiss_kappa)
    yield "Pairwise agreement", in_line(found.pairwise_agreement, percent)
    yield from missing_intervals.as_rows([found.fleiss_kappa, found.pairwise_agreement])
    if spread := found.onset_spread:
        yield (
            "Onset spread",
            f"median {spread.median:g} h, upper quartile {spread.upper_quartile:g} h, largest "
            f"{spread.largest:g} h, over {counted(spread.stays, 'stay')}",
        )


def pairs(found: Agreement, names: Mapping[str, str]) -> Table:
    return ["Readers", "Stays", "Agreement", "Cohen's kappa"], [
        [
            f"{names.get(x.a, x.a)} and {names.get(x.b, x.b)}",
            *(count(x.stays), percent(x.agreement), decimal(x.cohens_kappa)),
        ]
        for x in found.pairs
    ]


def strata(sample: Sample) -> Table:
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


def widths(expected: Mapping[str, Mapping[str, float | None]]) -> Table:
    metrics = list(next(iter(expected.values())))
    return ["Model", *map(formatting.metric_in_full, metrics)], [
        [name, *(decimal(own[x], 2) for x in metrics)] for name, own in expected.items()
    ]


def planned(plan: Round, stays: int, cohort_stays: int) -> Iterator[str]:
    each, case = -(-stays * plan.readers_of_each // len(plan.readers)), CASES[plan.task]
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


def standings(rounds: Iterable[Standing]) -> Table:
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
