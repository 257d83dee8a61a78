"""The commands on finished reports: `verify`, `compare`, `report share` and `audit`."""

from pathlib import Path
from typing import Annotated

import typer

from wardproof.cli.options import Out, Workspace, command_group, open_session

app = command_group("")
report_app = command_group("Make copies of a report.")
audit_app = command_group("Verify and export the audit log.")
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A report's folder.")]


@app.command()
def verify(
    folder: Folder,
    key: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Insist on this signer: its signing.pub or fingerprint."),
    ] = None,
) -> None:
    """Check that a report is as it was signed. It needs no workspace and no network."""
    from wardproof.cli.display import print_findings
    from wardproof.pipeline.verify import verify_report

    if not print_findings(verify_report(folder, key)):
        raise typer.Exit(1)
    if key is None:
        print("Anyone can sign a report. Check that this is the hospital's key, or give --key.")


@app.command()
def compare(
    context: typer.Context,
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Reports, the earliest first.")
    ],
    margin: Annotated[
        float,
        typer.Option(metavar="M", help="The least fall in a figure that matters."),
    ] = 0.02,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write a signed PDF, and the JSON.")
    ] = None,
    workspace: Workspace = None,
) -> None:
    """Set validations side by side. Exit with 1 if the last gives concern, against the first."""
    from wardproof.catalog.report_folders import COMPARISON_PDF
    from wardproof.cli.display import plain, print_table
    from wardproof.pipeline.compare import compare
    from wardproof.reports import comparison

    with open_session(context, workspace) as session:
        result = compare(session, folders, margin, out)
    if as_json:
        print(result.model_dump_json(indent=1))
    else:
        for title, table in comparison.terminal_tables(result):
            print(f"{title}\n")
            print_table(*table)
            print()
        print(*map(plain, comparison.conclusion(result)), sep="\n")
        if out:
            print(plain(f"Comparison: {out / COMPARISON_PDF}"))
    raise typer.Exit(1 if result.concerns else 0)


@report_app.command()
def share(
    context: typer.Context,
    folder: Folder,
    out: Out,
    vendor: Annotated[
        str | None, typer.Option(metavar="NAME", help="Keep only this vendor and the baselines.")
    ] = None,
    workspace: Workspace = None,
) -> None:
    """Write a signed copy with no row-level results and no group of 1 to 10 patients."""
    from wardproof.pipeline.share import share

    with open_session(context, workspace) as session:
        share(session, folder, out, vendor)
    print(f"Report: {out / 'report.pdf'}")


@audit_app.command("verify")
def verify_log(
    context: typer.Context,
    report: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also check that it holds this report's head."),
    ] = None,
    workspace: Workspace = None,
) -> None:
    """Check that no entry was changed or removed."""
    from wardproof.cli.display import print_findings
    from wardproof.pipeline import audit

    with open_session(context, workspace) as session:
        passed = print_findings(audit.verify_log(session, report))
    raise typer.Exit(0 if passed else 1)


@audit_app.command("export")
def export_log(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="The .csv or .xlsx file to write.")],
    workspace: Workspace = None,
) -> None:
    """Write every entry as a table."""
    from wardproof.pipeline import audit

    with open_session(context, workspace) as session:
        print(f"Wrote {audit.export_log(session, file):,} entries to {file}")
