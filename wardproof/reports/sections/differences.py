"""The table of paired differences between models, which every task's report has."""

from collections.abc import Mapping, Sequence

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Block, Cell
from wardproof.schemas.evaluation import Comparison

PAIRED = (
    "All models were scored on the same resamples, and the intervals are widened so that all of "
    'them hold together 95% of the time. "No difference shown" does not mean that two models are '
    "equal."
)
_VERDICTS = {"a_better": "A better", "b_better": "B better", "not_shown": "no difference shown"}


def difference_table(comparisons: Sequence[Comparison], names: Mapping[str, str]) -> Block:
    """Return a table with a row for each pair of models, and a column for each metric."""
    by_pair: dict[tuple[str, str], dict[str, Comparison]] = {}
    for comparison in comparisons:
        by_pair.setdefault((comparison.a, comparison.b), {})[comparison.metric] = comparison
    metrics = list(dict.fromkeys(comparison.metric for comparison in comparisons))
    rows = []
    for (model_a, model_b), by_metric in by_pair.items():
        cells = [_difference(by_metric.get(metric)) for metric in metrics]
        rows.append([names[model_a], names[model_b], *cells])
    header = ["A", "B", *map(formatting.full_label, metrics)]
    return b.table(header, rows, text_columns=2, widths=(1.15, 1.15))


def _difference(comparison: Comparison | None) -> Cell:
    if not comparison:
        return ""
    difference = comparison.difference
    if difference.value is None:
        return formatting.value_of(difference)
    beneath = (formatting.interval(difference), _VERDICTS[comparison.verdict])
    cell = b.two_lines(
        formatting.value_of(difference), *beneath, strong=comparison.verdict != "not_shown"
    )
    return b.with_reason(cell, difference)
