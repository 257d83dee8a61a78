"""Every finished run, and how it went."""

from wardproof.reports import blocks as b
from wardproof.reports import formatting
from wardproof.reports.blocks import Cell
from wardproof.viewer import widgets
from wardproof.viewer.services import admin
from wardproof.viewer.services.auth import UserContext


def draw(visit: UserContext) -> None:
    runs = admin.runs(visit)
    header = [
        "Vendor",
        "Cohort",
        "Finished",
        "Contract",
        "Sandbox",
        "Look-ahead",
        "Faults",
        "Image and run",
    ]
    table = b.table(header, map(_cells, runs), text_columns=len(header))
    about = b.note("Runs are started with wardproof validate. The viewer never starts a container.")
    widgets.show("runs", b.heading("Runs"), table if runs else b.paragraph("None yet."), about)


def _cells(run: admin.ListedRun) -> list[Cell]:
    record, manifest = run.record, run.record.vendor.manifest
    relaxed = record.sandbox.relaxations() if record.sandbox else []
    look_ahead = formatting.LOOK_AHEAD[record.look_ahead] * bool(
        manifest.variables
    )  # none in a scan
    image = (record.vendor.image_id or "no image").removeprefix("sha256:")
    return [
        b.two_lines(manifest.display_name or manifest.name, f"{manifest.name} {manifest.version}"),
        ", ".join(run.cohorts),
        b.two_lines(widgets.when(run.finished), f"run {run.number}"),
        manifest.contract,
        b.two_lines("relaxed" if relaxed else "isolated", *relaxed)
        if record.sandbox
        else b.alarm("not isolated"),
        b.alarm(look_ahead) if record.look_ahead == "detected" else look_ahead,
        b.two_lines(str(len(record.faults) or "none"), *(x.message for x in record.faults[:3])),
        b.two_lines(image[:12], run.hash[:12]),
    ]
