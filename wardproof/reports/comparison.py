"""The words and tables of `compare`, which the terminal and the PDF share."""

from collections.abc import Callable, Iterator
from textwrap import fill
from typing import TypeVar

from wardproof.reports import formatting, missing_intervals
from wardproof.reports.formatting import Style, decimal, in_line, percent
from wardproof.schemas.comparison import Concern, Drift, Trend, Trends, VendorInReport, VendorTrends
from wardproof.schemas.metrics import Estimate

C = TypeVar("C")
Table = tuple[list[str], list[list[str | C]]]
Figure = Callable[[Estimate, Style], C]  # makes an estimate's cell
NO_CONCERN = "No concern. That does not show that nothing changed: read the intervals."
ALWAYS_TITLE = "Alerting always, which changes only with the patients and labels"
_MOST_DRIFTS = 5  # shown, if fewer have drifted
_STATUSES = {"invalid": "looked ahead", "failed": "scored nothing", "incomplete": "incomplete"}


def terminal_tables(trends: Trends) -> Iterator[tuple[str, Table[str]]]:
    """Yield each with its title. They grow downwards with the reports, to fit 80 columns."""
    yield "Reports", reports(trends)
    for name, own in trends.vendors.items():
        header, rows = by_report(own, formatting.value_of)
        narrow = (fill(x, 8, break_long_words=False, break_on_hyphens=False) for x in header[1:])
        yield f"{name}: in each report", (["", *narrow], rows)
        if has_changes(own):
            yield f"{name}: {changes_title(own)}", changes(own, in_line)
    if any(x.alerting_always for x in trends.reports):
        yield ALWAYS_TITLE, alerting_always(trends, in_line)
    if trends.drift:
        yield drift_title(trends), drift(trends)


def reports(trends: Trends) -> Table[str]:
    return ["Report", "Issued", "Cohort", "Labels", "Tested"], [
        [str(n), x.issued[:10], x.cohort, x.labels, x.tested]
        for n, x in enumerate(trends.reports, 1)
    ]


def alerting_always(trends: Trends, figure: Figure[C]) -> Table[C]:
    rows: list[list[str | C]] = [
        [str(n), figure(x.alerting_always, decimal) if x.alerting_always else "not scored"]
        for n, x in enumerate(trends.reports, 1)
    ]
    return ["Report", "Utility"], rows


def by_report(own: VendorTrends, figure: Figure[C]) -> Table[C]:
    rows: list[list[str | C]] = []
    for n, entry in enumerate(own.entries):
        found = ((x.values[n], formatting.metric(path)[1]) for path, x in own.figures.items())
        said = [entry.version, _verdict(entry)] if entry else ["", "Absent"]
        rows.append([str(n + 1), *said, *(figure(x, style) if x else "" for x, style in found)])
    return ["Report", "Version", "Verdict", *map(formatting.metric_in_full, own.figures)], rows


def has_changes(own: VendorTrends) -> bool:
    return any(x.change.value is not None or x.slope for x in own.figures.values())


def changes_title(own: VendorTrends) -> str:
    return f"report {len(own.entries)} less report 1"


def changes(own: VendorTrends, figure: Figure[C]) -> Table[C]:
    sloped, rows = any(x.slope for x in own.figures.values()), []
    paired = {x.paired for x in own.figures.values() if x.change.value is not None}
    for path, trend in own.figures.items():
        style, label = formatting.metric(path)[1], formatting.metric_in_full(path)
        label += ", in % points" * (style is percent) + " (paired)" * (
            trend.paired and False in paired
        )
        style = _points if style is percent else style
        rise = [figure(trend.slope, style) if trend.slope else ""] * sloped
        row: list[str | C] = [label, figure(trend.change, style), *rise]
        rows.append(row)
    change = "Paired change" if paired == {True} else "Change"
    return ["Figure", change, *["Trend per report"] * sloped], rows


def drift_title(trends: Trends) -> str:
    inputs = formatting.counted(len(trends.drift), "input")
    return f"Drift from report 1 to report {len(trends.reports)}, among {inputs}"


def drift(trends: Trends) -> Table[str]:
    """Inputs that drifted in the last report come first, then in an earlier, then the nearest."""
    ever = {
        name: [n for n, x in enumerate(own, 2) if x.drifted] for name, own in trends.drift.items()
    }
    last = {name: own[-1] for name, own in trends.drift.items()}
    order = sorted(last, key=lambda x: (not last[x].drifted, not ever[x], -_excess(last[x])))
    measured, rows = any(x.density is not None for x in last.values()), []
    for name in order[: max(_MOST_DRIFTS, sum(map(bool, ever.values())))]:
        x = last[name]
        means = " to ".join("none" if y is None else _mean(y) for y in (x.first_mean, x.mean))
        densities = f"{percent(x.first_density)} to {percent(x.density)}"
        bits = [decimal(x.divergence), decimal(x.allowed)] if x.allowed else ["", ""]
        when = ", ".join(map(str, ever[name]))
        rows.append([name, when, *bits, *[means, densities] * measured])
    return ["Input", "Drifted in", "Bits", "Allowed", *["Mean", "Hours recorded"] * measured], rows


def concerns(trends: Trends) -> Iterator[str]:
    for concern in trends.concerns:
        if concern.vendor:
            yield f"{concern.vendor}: {_concern(concern, trends.vendors[concern.vendor])}."
    if drifted := [x.subject for x in trends.concerns if x.kind == "drift"]:
        verb = "These inputs have" if len(drifted) > 1 else "This input has"
        yield f"{verb} drifted: {', '.join(drifted)}."


def conclusion(trends: Trends) -> Iterator[str]:
    figures = [x for own in trends.vendors.values() for x in own.figures.values()]
    changes = [estimate for x in figures for estimate in (x.change, x.slope)]
    yield from missing_intervals.explained([*changes, *(x.alerting_always for x in trends.reports)])
    yield from trends.notes
    yield from [f"Concern. {x}" for x in concerns(trends)] or [NO_CONCERN]


def _concern(concern: Concern, own: VendorTrends) -> str:
    if concern.kind == "verdict":
        return f"its last verdict is {_verdict([x for x in own.entries if x][-1])}"
    if concern.kind == "not_compared":
        return "no change in performance has an interval, so a fall would not show"
    return _moved(concern.subject, own.figures[concern.subject])


def _moved(path: str, trend: Trend) -> str:
    first, *_, last = (
        formatting.value_of(x, formatting.metric(path)[1]) for x in trend.values if x
    )
    verb = "fell" if (trend.change.value or 0) < 0 else "rose"
    return f"{formatting.metric_in_full(path)} {verb} from {first} to {last}"


def _verdict(entry: VendorInReport) -> str:
    verdict = formatting.VERDICTS[entry.verdict]
    return f"{verdict} ({_STATUSES[entry.status]})" if entry.status in _STATUSES else verdict


def _points(change: float | None) -> str:
    return formatting.tenths(None if change is None else 100 * change)


def _mean(value: float) -> str:
    return decimal(value, 2 if abs(value) < 10 else 1)


def _excess(drift: Drift) -> float:
    return (drift.divergence or 0) / (drift.allowed or 1)
