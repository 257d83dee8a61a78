"""The words and tables of `compare`, which the terminal and the PDF share."""

from collections.abc import Callable, Iterator
from textwrap import fill
from typing import TypeVar

from wardproof.reports import formatting, missing_intervals
from wardproof.reports.formatting import Style, decimal, percent, with_interval
from wardproof.schemas.comparison import Concern, Drift, Trend, Trends, VendorInReport, VendorTrends
from wardproof.schemas.metrics import Estimate

CellT = TypeVar("CellT")
Table = tuple[list[str], list[list[str | CellT]]]  # a header and rows
CellMaker = Callable[[Estimate, Style], CellT]  # makes an estimate's cell

NO_CONCERN = "No concern. That does not show that nothing changed: read the intervals."
ALWAYS_TITLE = "Alerting always, which changes only with the patients and labels"
_MOST_DRIFTS = 5  # shown, if fewer have drifted
_STATUSES = {"invalid": "looked ahead", "failed": "scored nothing", "incomplete": "incomplete"}


def terminal_tables(trends: Trends) -> Iterator[tuple[str, Table[str]]]:
    """Yield each table with its title. They grow downwards with the reports, to fit 80 columns."""
    yield "Reports", reports_table(trends)
    for name, vendor in trends.vendors.items():
        header, rows = vendor_table(vendor, formatting.value_of)
        wrapped = [
            fill(title, 8, break_long_words=False, break_on_hyphens=False) for title in header[1:]
        ]
        yield f"{name}: in each report", (["", *wrapped], rows)
        if has_changes(vendor):
            yield f"{name}: {changes_title(vendor)}", changes_table(vendor, with_interval)
    if any(report.alerting_always for report in trends.reports):
        yield ALWAYS_TITLE, alerting_always_table(trends, with_interval)
    if trends.drift:
        yield drift_title(trends), drift_table(trends)


def reports_table(trends: Trends) -> Table[str]:
    """Return a table of the reports that are compared."""
    return ["Report", "Issued", "Cohort", "Labels", "Tested"], [
        [str(number), report.issued[:10], report.cohort, report.labels, report.tested]
        for number, report in enumerate(trends.reports, 1)
    ]


def alerting_always_table(trends: Trends, make_cell: CellMaker[CellT]) -> Table[CellT]:
    """Return a table of the utility, in each report, of the baseline that always alerts."""
    rows: list[list[str | CellT]] = []
    for number, report in enumerate(trends.reports, 1):
        utility = report.alerting_always
        rows.append([str(number), make_cell(utility, decimal) if utility else "not scored"])
    return ["Report", "Utility"], rows


def vendor_table(vendor: VendorTrends, make_cell: CellMaker[CellT]) -> Table[CellT]:
    """Return a table of one vendor's version, verdict and metrics in each report."""
    rows: list[list[str | CellT]] = []
    for index, entry in enumerate(vendor.entries):
        row: list[str | CellT] = [str(index + 1)]
        row += [entry.version, _verdict(entry)] if entry else ["", "Absent"]
        for metric, trend in vendor.figures.items():
            estimate = trend.values[index]
            row.append(
                make_cell(estimate, formatting.label_and_style(metric)[1]) if estimate else ""
            )
        rows.append(row)
    return ["Report", "Version", "Verdict", *map(formatting.full_label, vendor.figures)], rows


def has_changes(vendor: VendorTrends) -> bool:
    """Say whether any of a vendor's metrics has a change or a slope to show."""
    return any(trend.change.value is not None or trend.slope for trend in vendor.figures.values())


def changes_title(vendor: VendorTrends) -> str:
    """Say which two reports the changes are between."""
    return f"report {len(vendor.entries)} less report 1"


def changes_table(vendor: VendorTrends, make_cell: CellMaker[CellT]) -> Table[CellT]:
    """Return a table of each metric's change, and its trend if any metric has one."""
    trends = vendor.figures.values()
    has_slopes = any(trend.slope for trend in trends)
    pairings = {trend.paired for trend in trends if trend.change.value is not None}
    header = ["Figure", "Paired change" if pairings == {True} else "Change"]
    if has_slopes:
        header.append("Trend per report")

    rows = []
    for metric, trend in vendor.figures.items():
        label = formatting.full_label(metric)
        _, style = formatting.label_and_style(metric)
        if style is percent:
            label += ", in % points"
            style = _percentage_points
        if trend.paired and False in pairings:
            label += " (paired)"
        row: list[str | CellT] = [label, make_cell(trend.change, style)]
        if has_slopes:
            row.append(make_cell(trend.slope, style) if trend.slope else "")
        rows.append(row)
    return header, rows


def drift_title(trends: Trends) -> str:
    """Return the title of the table of drift."""
    inputs = formatting.count_of(len(trends.drift), "input")
    return f"Drift from report 1 to report {len(trends.reports)}, among {inputs}"


def drift_table(trends: Trends) -> Table[str]:
    """Return a table of the inputs that drifted, or came nearest to it.

    Inputs that drifted in the last report come first, then in an earlier, then the nearest.
    """
    drifted_in = {
        name: [number for number, result in enumerate(results, 2) if result.drifted]
        for name, results in trends.drift.items()
    }
    latest = {name: results[-1] for name, results in trends.drift.items()}
    order = sorted(
        latest,
        key=lambda name: (not latest[name].drifted, not drifted_in[name], -_excess(latest[name])),
    )
    n_drifted = sum(bool(numbers) for numbers in drifted_in.values())
    has_densities = any(result.density is not None for result in latest.values())
    header = ["Input", "Drifted in", "Bits", "Allowed"]
    if has_densities:
        header += ["Mean", "Hours recorded"]

    rows = []
    for name in order[: max(_MOST_DRIFTS, n_drifted)]:
        result = latest[name]
        row = [name, ", ".join(map(str, drifted_in[name]))]
        row += [decimal(result.divergence), decimal(result.allowed)] if result.allowed else ["", ""]
        if has_densities:
            row.append(f"{_mean(result.first_mean)} to {_mean(result.mean)}")
            row.append(f"{percent(result.first_density)} to {percent(result.density)}")
        rows.append(row)
    return header, rows


def describe_concerns(trends: Trends) -> Iterator[str]:
    """Yield a sentence for each concern about a vendor, and one for all the drifted inputs."""
    for concern in trends.concerns:
        if concern.vendor:
            yield f"{concern.vendor}: {_concern(concern, trends.vendors[concern.vendor])}."
    drifted = [concern.subject for concern in trends.concerns if concern.kind == "drift"]
    if drifted:
        verb = "These inputs have" if len(drifted) > 1 else "This input has"
        yield f"{verb} drifted: {', '.join(drifted)}."


def conclusion(trends: Trends) -> Iterator[str]:
    """Yield the terminal's closing lines: why intervals are missing, notes, and concerns."""
    estimates: list[Estimate | None] = []
    for vendor in trends.vendors.values():
        for trend in vendor.figures.values():
            estimates += [trend.change, trend.slope]
    estimates += [report.alerting_always for report in trends.reports]
    yield from missing_intervals.explain_reasons(estimates)
    yield from trends.notes
    yield from [f"Concern. {sentence}" for sentence in describe_concerns(trends)] or [NO_CONCERN]


def _concern(concern: Concern, vendor: VendorTrends) -> str:
    if concern.kind == "verdict":
        entries = [entry for entry in vendor.entries if entry]
        return f"its last verdict is {_verdict(entries[-1])}"
    if concern.kind == "not_compared":
        return "no change in performance has an interval, so a fall would not show"
    return _describe_change(concern.subject, vendor.figures[concern.subject])


def _describe_change(metric: str, trend: Trend) -> str:
    style = formatting.label_and_style(metric)[1]
    first, *_, last = (formatting.value_of(value, style) for value in trend.values if value)
    verb = "fell" if (trend.change.value or 0) < 0 else "rose"
    return f"{formatting.full_label(metric)} {verb} from {first} to {last}"


def _verdict(entry: VendorInReport) -> str:
    verdict = formatting.VERDICTS[entry.verdict]
    return f"{verdict} ({_STATUSES[entry.status]})" if entry.status in _STATUSES else verdict


def _percentage_points(change: float | None) -> str:
    return formatting.tenths(None if change is None else 100 * change)


def _mean(value: float | None) -> str:
    if value is None:
        return "none"
    return decimal(value, 2 if abs(value) < 10 else 1)


def _excess(drift: Drift) -> float:
    """Return an input's divergence as a multiple of what is allowed."""
    return (drift.divergence or 0) / (drift.allowed or 1)
