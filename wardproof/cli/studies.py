"""`wardproof studies`."""

from pathlib import Path
from typing import Annotated

import typer

from wardproof.cli.options import PrivateOut, Workspace, command_group, open_session

app = command_group("Load radiology reports, to choose studies by them in the viewer.")


@app.command("import")
def import_(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(readable=False, help="CSV or Excel, with columns accession and text.")
    ],
    name: Annotated[str, typer.Option(help="What to call this set of reports.")],
    workspace: Workspace = None,
) -> None:
    """Store a table of radiology reports, encrypted, for analysts to label and draw from."""
    from wardproof.catalog.radiology_reports import import_reports
    from wardproof.reports.formatting import count_of

    with open_session(context, workspace) as session:
        stored, identified, empty = import_reports(session, file, name)
    print(f"Set {name}: {count_of(stored.size, 'report')}, {identified:,} with a patient id")
    if empty:
        print(f"Accession numbers passed over, with no text: {empty:,}")
    print("Next: wardproof viewer, and its page Studies")


@app.command()
def export(
    context: typer.Context,
    selection: Annotated[str, typer.Argument(help="The name of a draw.")],
    out: PrivateOut,
    workspace: Workspace = None,
) -> None:
    """Write the drawn accession numbers, for the PACS. Each use is logged."""
    from wardproof.catalog.study_selections import export_selection
    from wardproof.reports.formatting import count_of

    with open_session(context, workspace) as session:
        written = count_of(export_selection(session, selection, out), "accession number")
    print(f"Wrote {written}. Delete the file when done with it.")


@app.command()
def delete(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The name of a set of reports.")],
    workspace: Workspace = None,
) -> None:
    """Destroy a set of reports, its phrases, its drawn accession numbers and its key, for good."""
    from wardproof.catalog.radiology_reports import delete_reports

    with open_session(context, workspace) as session:
        had_key = delete_reports(session, name)
    print(f"Deleted the reports {name}. Cohorts, and the counts of selections, remain.")
    if not had_key:
        print("Warning: their key was not in WARDPROOF_KEYS. Whoever has it can read a backup.")
