"""`wardproof cohort` and `wardproof labels`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from wardproof.cli.options import CohortName, Workspace, command_group, open_session

app = command_group("Import, list and export cohorts.")
labels_app = command_group("Export label sets.")


class Format(StrEnum):
    PHYSIONET = "physionet2019"


@app.command("import")
def import_(
    context: typer.Context,
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Folders, zips or tars of .psv files.")
    ],
    name: Annotated[str, typer.Option(help="What to call the cohort.")],
    format: Annotated[Format, typer.Option(help="The files' format.")] = Format.PHYSIONET,
    site: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="One for each source. [default: each file's folder]"),
    ] = None,
    attributes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV of stay_id and further subgroups, such as race."),
    ] = None,
    workspace: Workspace = None,
) -> None:
    """Import ICU stays. Their labels are split off, as the label set `source`."""
    from wardproof.cli.display import plain
    from wardproof.pipeline.cohorts import import_cohort

    with open_session(context, workspace) as session:
        record = import_cohort(session, sources, name, site or (), attributes)
    details = record.details
    kind = "synthetic stays" if details["synthetic"] else "stays"
    print(f"Cohort {record.name}: {details['cases']:,} {kind}, {details['hours']:,} hours")
    print(plain(f"Sites: {', '.join(details['sites'])}\nSHA-256: {record.hash}"))


@app.command("list")
def list_(context: typer.Context, workspace: Workspace = None) -> None:
    """List the workspace's cohorts."""
    from wardproof.cli.display import print_table

    with open_session(context, workspace) as session:
        rows = [
            (
                cohort.name + (" (synthetic)" if cohort.details["synthetic"] else ""),
                f"{cohort.details['cases']:,}",
                ", ".join(cohort.details["sites"]),
                ", ".join(x.name for x in session.workspace.find("labels", scope=cohort.name)),
                cohort.hash[:12],
            )
            for cohort in session.workspace.find("cohort")
        ]
    print_table(("Cohort", "Stays", "Sites", "Label sets", "SHA-256"), rows)


@app.command("export")
def export(
    context: typer.Context,
    cohort: Annotated[str, typer.Argument(help="The cohort's name.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    workspace: Workspace = None,
) -> None:
    """Write what a vendor gets, as .psv files under the cohort's ids."""
    from wardproof.pipeline.cohorts import export_cohort

    with open_session(context, workspace) as session:
        print(f"Wrote {export_cohort(session, cohort, folder):,} stays to {folder}")


@labels_app.command("export")
def export_labels(
    context: typer.Context,
    labels: Annotated[str, typer.Argument(help="The label set's name, such as source.")],
    file: Annotated[Path, typer.Argument(help="The CSV file to write.")],
    cohort: CohortName,
    workspace: Workspace = None,
) -> None:
    """Write each stay's label as CSV."""
    from wardproof.pipeline import cohorts

    with open_session(context, workspace) as session:
        print(f"Wrote {cohorts.export_labels(session, cohort, labels, file):,} stays to {file}")
