"""A comparison of validations, as a short PDF for a committee's files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wardproof.reports import blocks as b
from wardproof.reports import comparison, formatting
from wardproof.reports.allow_list import any_small
from wardproof.reports.blocks import Block
from wardproof.reports.charts.trends import PANELS, over_reports
from wardproof.reports.signing import fingerprint
from wardproof.reports.typesetting import PageFrame, typeset
from wardproof.schemas.comparison import Trends, VendorTrends
from wardproof.schemas.evaluation import AnyEvaluation
from wardproof.schemas.evidence import Evidence
from wardproof.schemas.privacy import MIN_CELL_PATIENTS

_SUBJECT = "Comparison of validations"


def render_pdf(trends: Trends, reports: Sequence[AnyEvaluation], evidence: Evidence) -> bytes:
    """Return the comparison as a PDF."""
    blocks = [*_first_page(trends), *_drift(trends)]
    for index, (name, vendor) in enumerate(trends.vendors.items()):
        blocks += _vendor(f"vendor-{index}", name, vendor)
    blocks += [*_method(trends), *_record(evidence)]
    return typeset(_SUBJECT, blocks, _page_frame(reports), evidence)


def _page_frame(reports: Sequence[AnyEvaluation]) -> PageFrame:
    """Return a frame that speaks of every report's cohort and runs. No subgroup is shown."""
    first = reports[0].cohort.name
    last = reports[-1].cohort.name
    frames = [PageFrame.of(report) for report in reports]
    return replace(
        frames[-1],
        cohort=last if first == last else f"{first} to {last}",
        simulated_readers=any(frame.simulated_readers for frame in frames),
        small_groups=any(any_small(*report.cohort.cell_patients) for report in reports),
        not_isolated=any(frame.not_isolated for frame in frames),
    )


def _first_page(trends: Trends) -> Iterator[Block]:
    yield b.section("concerns", _SUBJECT)
    yield b.paragraph(
        f"This sets {len(trends.reports)} validations of "
        f"{formatting.join_with_and(trends.vendors)} side "
        "by side, and judges the last against the first. No model was run for it."
    )
    if trends.notes:
        yield b.notice(trends.notes)
    yield b.heading("Is there a concern?")
    yield from map(b.paragraph, [*comparison.describe_concerns(trends)] or [comparison.NO_CONCERN])
    yield b.heading("The reports")
    yield b.table(
        *comparison.reports_table(trends), text_columns=5, widths=(0.55, 0.9, 1.2, 1.2, 4)
    )
    if any(report.alerting_always for report in trends.reports):
        table = b.table(*comparison.alerting_always_table(trends, b.estimate_cell))
        yield b.together(b.heading(comparison.ALWAYS_TITLE), table)


def _drift(trends: Trends) -> Iterator[Block]:
    if not trends.drift:
        return
    header, rows = comparison.drift_table(trends)
    yield b.heading(comparison.drift_title(trends))
    yield b.table(header, rows, text_columns=2, widths=(1.3, 1.1, 0.7, 0.7, 1.4, 1.4))
    ending = "."
    if "Mean" in header:
        ending = (
            ", or if it is recorded in twice or half the share of hours. A mean of under "
            f"{MIN_CELL_PATIENTS} patients is not given."
        )
    yield b.note(
        "These are the inputs that drifted in any report, or came nearest. Bits measure how far an "
        "input's values are from the first cohort's: 0 is alike, and 1 is nothing in common. An "
        f"input has drifted if that is over what is allowed{ending}"
    )


def _vendor(key: str, name: str, vendor: VendorTrends) -> Iterator[Block]:
    yield b.section(key, name)
    metrics = list(vendor.figures.items())
    panels = 2 if len(metrics) == 4 else PANELS
    for start in range(0, len(metrics), panels):
        row = dict(metrics[start : start + panels])
        labels = formatting.join_with_and(map(formatting.full_label, row))
        yield b.picture(over_reports(row, panels), f"{labels}, as in the table below.")
    if metrics:
        yield b.note(
            "Bars and small figures are 95% intervals. The dashed line is the first report's "
            "figure. Each chart has a scale of its own, which need not start at 0."
        )
    longest_version = max(len(entry.version) for entry in vendor.entries if entry)
    # A version of 25 letters or more can break across lines.
    widths = (0.55, max(0.7, min(longest_version, 25) / 10), 1)
    yield b.table(*comparison.vendor_table(vendor, b.estimate_cell), text_columns=3, widths=widths)
    if comparison.has_changes(vendor):
        title = b.heading(comparison.changes_title(vendor).capitalize())
        yield b.together(title, b.table(*comparison.changes_table(vendor, b.estimate_cell)))


def _method(trends: Trends) -> Iterator[Block]:
    yield b.section("method", "Method and evidence")
    yield b.paragraph(
        f"A figure fell by {trends.margin:g} or more, and the interval of its change is below 0. "
        "The rate of alerts or false marks rose or fell by a fifth or more, and the interval "
        "leaves out 0. An input drifted. The last verdict is a fail, or a pass became "
        "inconclusive. Or no change in performance has an interval. A small cohort has wide "
        "intervals, and can hide a real fall.",
        lead="What is a concern.",
    )
    yield b.paragraph(
        "On the same cases and labels, both runs are scored again on the same resamples of "
        "patients, which pairs the change. Otherwise its interval comes from the two reports' own, "
        "and is too wide if some patients are in both. A vendor's intervals of change hold "
        "together 95% of the time. A change between cohorts can come from the patients or the "
        "labels, as well as from the model.",
        lead="Changes.",
    )
    if any(trend.slope for vendor in trends.vendors.values() for trend in vendor.figures.values()):
        yield b.paragraph(
            "It is the weighted least-squares slope, with the reports taken to be evenly spaced. "
            "Its interval allows for chance within each cohort alone. It raises no concern.",
            lead="The trend.",
        )


def _record(evidence: Evidence) -> Iterator[Block]:
    yield b.paragraph(
        "The file manifest.json, beside this PDF, lists the SHA-256 of this comparison's files and "
        "of each report's manifest. To check it, run wardproof verify on the folder, with --key "
        "and the hospital's public key. Whoever ran the comparison chose the reports and the "
        "margin. It is no regulatory approval or clearance.",
        lead="The signature.",
    )
    manifests = enumerate(evidence.compared, 1)
    yield b.terms(
        [
            ("Issued", f"{evidence.issued}, by this machine's clock"),
            ("Signing key", b.code(fingerprint(evidence.public_key))),
            *((f"Manifest of report {number}", b.code(digest)) for number, digest in manifests),
            (f"Audit log, entry {evidence.audit_entries}", b.code(evidence.audit_head)),
        ]
    )
    yield b.together(
        b.heading("Sign-off"),
        b.paragraph("☐ go on · ☐ look into it · ☐ stop using the model", lead="Decision:"),
        b.signatures(["Medical director", "Statistician"]),
    )
