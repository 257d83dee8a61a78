"""Each vendor against the plan's acceptance criteria."""

from collections.abc import Callable, Iterator, Mapping

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.schemas.evaluation import BASELINE, AnyEvaluation, AnyModelEvaluation, Judgement
from wardproof.schemas.plan import AnyCriterion

_BARS = {
    "looked_ahead": "It cannot pass, because it looked ahead.",
    "too_much_unscored": "It cannot pass, because it left more unscored than the plan allows.",
    "audit_inconclusive": "It cannot pass while the look-ahead audit is inconclusive.",
}


def blocks(evaluation: AnyEvaluation) -> Iterator[Block]:
    plan, names = evaluation.plan, formatting.names(evaluation)
    models: Mapping[str, AnyModelEvaluation] = formatting.models(evaluation)
    yield b.contents()
    yield b.section("criteria", "Acceptance criteria", new_page=False)
    rule = (
        "A criterion is met if the whole 95% interval is acceptable, not met if none of it is, and "
        "otherwise inconclusive. A vendor passes only if it meets them all."
        if plan.criteria
        else "The plan set no criteria, so no vendor is passed."
    )
    limit = f"{100 * plan.max_unscored:g}%"
    yield b.paragraph(f"{rule} {evaluation.failure_rule.format(limit=limit)}")
    for key, model in models.items():
        if not (judged := model.acceptance) or not (judged.criteria or judged.bars):
            continue
        yield b.heading(f"{names[key]}: {formatting.VERDICTS[judged.verdict].lower()}")
        yield from (b.paragraph(_BARS[bar]) for bar in judged.bars)
        if judged.criteria and not formatting.withheld(model):
            header = ["Figure", "Required", "Found (95% interval)", "Outcome"]
            rows = (_row(x, names) for x in judged.criteria)
            yield b.table(header, rows, widths=(2.9, 1.1, 1.7, 1), text_columns=2)


def _row(judged: Judgement, names: dict[str, str]) -> list[Cell]:
    rule = judged.criterion
    figure, style = formatting.metric_in_full(rule.metric), formatting.metric(rule.metric)[1]
    if rule.baseline:
        figure += f", less that of the baseline {names[BASELINE + rule.baseline]}"
    if rule.in_each:
        named = f"{rule.in_each} {judged.group}"
        where = f"the withheld groups of {rule.in_each}" if judged.group is None else named
        figure += f", in {where}".replace("_", " ")
    marks: dict[str, Callable[[str], Cell]] = {"met": b.good, "not_met": b.alarm}
    outcome = marks.get(judged.outcome, str)(judged.outcome.replace("_", " "))
    if judged.fails_worst_case:
        outcome = b.two_lines("inconclusive", "not met with gaps scored worst-case")
    found = formatting.in_line(judged.estimate, style)
    so = "A criterion with no interval is inconclusive."
    return [figure, _required(rule, style), b.with_reason(found, judged.estimate, so), outcome]


def _required(rule: AnyCriterion, style: formatting.Style) -> str:
    """Bounds are written in full, since rounding could change what they ask."""
    bounds = (("at least", rule.at_least), ("at most", rule.at_most))
    factor, unit = (100, "%") if style is formatting.percent else (1, "")
    return ", ".join(f"{words} {factor * x:.10g}{unit}" for words, x in bounds if x is not None)
