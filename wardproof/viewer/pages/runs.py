"""Every finished run, and how it went."""

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Cell
from wardproof.schemas.runs import RunRecord
from wardproof.viewer import widgets
from wardproof.viewer.services import admin
from wardproof.viewer.services.auth import UserContext

_HEADER = [
    "Vendor",
    "Cohort",
    "Finished",
    "Contract",
    "Sandbox",
    "Look-ahead",
    "Faults",
    "Image and run",
]


def draw(user: UserContext) -> None:
    """Draw the page Runs."""
    runs = admin.runs(user)
    table = b.table(_HEADER, map(_cells, runs), text_columns=len(_HEADER))
    about = b.note("Runs are started with wardproof validate. The viewer never starts a container.")
    widgets.show("runs", b.heading("Runs"), table if runs else b.paragraph("None yet."), about)


def _cells(run: admin.ListedRun) -> list[Cell]:
    record = run.record
    manifest = record.vendor.manifest
    first_faults = [fault.message for fault in record.faults[:3]]
    image = (record.vendor.image_id or "no image").removeprefix("sha256:")
    return [
        b.two_lines(manifest.display_name or manifest.name, f"{manifest.name} {manifest.version}"),
        ", ".join(run.cohorts),
        b.two_lines(widgets.format_time(run.finished), f"run {run.number}"),
        manifest.contract,
        _sandbox_cell(record),
        _look_ahead_cell(record),
        b.two_lines(str(len(record.faults) or "none"), *first_faults),
        b.two_lines(image[:12], run.hash[:12]),
    ]


def _sandbox_cell(record: RunRecord) -> Cell:
    if not record.sandbox:
        return b.alarm("not isolated")
    relaxations = record.sandbox.relaxations()
    return b.two_lines("relaxed" if relaxations else "isolated", *relaxations)


def _look_ahead_cell(record: RunRecord) -> Cell:
    # A model that reads no hourly variables, as one for scans, has nothing to look ahead to.
    text = formatting.LOOK_AHEAD[record.look_ahead] if record.vendor.manifest.variables else ""
    return b.alarm(text) if record.look_ahead == "detected" else text
