"""How readers made the reference, and what reviewers made of the false alerts."""

from collections.abc import Iterator

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block
from wardproof.reports.formatting import count, count_of
from wardproof.reports.rounds import RULES, strata_table
from wardproof.schemas.ehr.adjudication import WHY_WRONG, Adjudication
from wardproof.schemas.ehr.summary import StayEvaluation
from wardproof.tasks.risk.report import readers
from wardproof.tasks.risk.schemas.evaluation import RiskEvaluation


def blocks(evaluation: RiskEvaluation) -> Iterator[Block]:
    """Yield the sections on the readers and on tagged false alerts, where there are any."""
    yield from readers_section(evaluation)
    if reviews := list(false_alerts(evaluation)):
        yield b.section(
            "tags", "Why alerts were wrong", new_page=not evaluation.labels.adjudication
        )
        yield from reviews


def readers_section(evaluation: StayEvaluation) -> Iterator[Block]:
    """Yield the section on the readers, if their consensus made the labels."""
    summary = evaluation.labels.adjudication
    if not summary:
        return
    any_real_reader = summary.readers > summary.simulated_readers
    yield b.section("readers", "The readers" if any_real_reader else "The simulated readers")
    yield b.paragraph(" ".join(_process(summary, hourly_files=not evaluation.cohort.intake)))
    if summary.instruction and any_real_reader:
        yield b.paragraph(summary.instruction, lead="Readers were told:")
    yield from round_outcomes(summary, {})


def round_outcomes(summary: Adjudication, names: dict[str, str]) -> Iterator[Block]:
    """Yield how the stays were settled, how well readers agreed, and the sample's strata.

    `names` stand in for the readers' letters.
    """
    yield b.terms(
        [
            ("Stays given to readers", count(summary.asked)),
            ("Settled by the readers", count(summary.settled_by_readers)),
            ("Settled by an arbiter", count(summary.settled_by_arbiter)),
            ("Unsettled", count(summary.unsettled)),
            *readers.agreement(summary.agreement),
        ]
    )
    if summary.agreement.pairs:
        yield b.table(*readers.pairs(summary.agreement, names), widths=(2.5,))
    yield b.note(
        "Agreement is among septic, not septic and cannot tell, before any arbitration, and is not "
        "weighted. A kappa of 0 is chance, and 1 is perfect. The spread of a stay runs from its "
        "earliest onset to its latest."
    )
    sample = summary.sample
    if sample and sample.strata:
        yield b.together(
            b.heading("The sample"),
            b.table(*strata_table(sample), text_columns=2, widths=(1.2, 1.8)),
            b.note(
                f"The rule is the label set {sample.rule_labels}. Strata were fixed before the "
                f"draw (seed {sample.seed}), so the weights hold for a model added later too."
            ),
        )


def false_alerts(evaluation: RiskEvaluation) -> Iterator[Block]:
    """Yield the table of the tags on each vendor's false alerts, if any has been tagged."""
    models = formatting.models_with_metrics(evaluation)
    reviews = {key: model.alert_review for key, model in models.items() if model.alert_review}
    if not reviews:
        return
    names = formatting.model_names(evaluation)
    rows = []
    for tag, meaning in WHY_WRONG.items():
        if any(tag in review.tags for review in reviews.values()):
            rows.append([meaning, *(count(review.tags.get(tag, 0)) for review in reviews.values())])
    untagged = [review.false_alert_stays - sum(review.tags.values()) for review in reviews.values()]
    rows.append(["Not tagged", *map(count, untagged)])
    header = ["Never-septic stays with an alert", *(names[key] for key in reviews)]
    yield b.table(header, rows, widths=(3,))
    yield b.note(
        "Reviewers chose which stays to tag, with the models' outputs in view. These are plain "
        "counts of stays, not shares of all false alerts, and no tag changes a label."
    )


def _process(summary: Adjudication, *, hourly_files: bool) -> Iterator[str]:
    """Yield the sentences on who read the stays, how each was settled, and what readers saw."""
    real_readers = summary.readers - summary.simulated_readers
    kinds = {"reader": real_readers, "simulated reader": summary.simulated_readers}
    who = " and ".join(count_of(number, kind) for kind, number in kinds.items() if number)
    if summary.round:
        yield f"The round named {summary.round} had {who}."
        yield f"Its rule: {RULES[summary.rule].lower()}."
    else:
        yield f"Reads by {who} were imported. A majority of at least two settled each stay."
    yield "Onset is the median among the majority, rounded up to the hour."
    if summary.onset_within is not None:
        fate = "was for an arbiter to settle" if summary.arbiters else "was left unsettled"
        apart = count_of(summary.onset_within, "hour")
        yield f"A stay with no majority, or with onsets over {apart} apart, {fate}."
    yield "An unsettled stay is excluded, and never counted as not septic."
    if not real_readers:
        return
    if summary.round:
        yield (
            "While the round was open, the viewer showed its readers no model's output, no rule's "
            "label and no other reader's answer."
        )
    if summary.arbiters:
        yield "It showed an arbiter the readers' answers, without their names."
    if summary.imported:
        yield "Whether reads that were made outside the viewer were blind is not known."
    if hourly_files:
        yield (
            "These stays have no drugs or cultures to go by. If septic records were cut off soon "
            "after the rule's onset, as the challenge's were, their ends were a clue to it."
        )
