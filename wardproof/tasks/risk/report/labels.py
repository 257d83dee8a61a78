"""How a definition came to the report's labels, step by step."""

from collections.abc import Iterator

from wardproof.reports import blocks as b
from wardproof.reports.blocks import Block
from wardproof.schemas.ehr.funnel import Funnel
from wardproof.schemas.ehr.summary import StayEvaluation
from wardproof.tasks.risk.report import funnel


def blocks(evaluation: StayEvaluation) -> Iterator[Block]:
    labels, again = evaluation.labels, funnel.afresh(evaluation)
    if not labels.definition:
        return
    parts = [
        b.section("labels", "How the labels were reached", new_page=False),
        b.paragraph(
            f"The label set {labels.name} follows the definition {labels.definition}, by version "
            f"{labels.rules_version} of wardproof's rules for reading a chart."
        ),
        *(b.notice([x]) for x in funnel.warnings(evaluation)),
    ]
    if steps := labels.funnel or (again.funnel if again and again.same_as_reference else None):
        parts += steps_of(steps)
    elif evaluation.audience != "hospital":
        withheld = "Its steps are withheld from this copy, for one could be a few patients."
        parts.append(b.paragraph(withheld))
    else:
        parts.append(b.paragraph("That version kept no count of the stays at each step."))
    yield b.together(*parts)


def steps_of(steps: Funnel) -> Iterator[Block]:
    yield b.table(funnel.HEADER, funnel.rows(steps), text_columns=2, widths=(1.6, 6.5))
    yield b.note(f"Each step counts stays of the step before. {funnel.uncultured(steps)}.")
