"""`wardproof labels`."""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from wardproof.cli.options import CohortName, Workspace, command_group, open_session

app = command_group("Derive and export label sets.")


class Definition(StrEnum):
    PHYSIONET = "physionet2019"
    MIMIC = "mimic"
    CDC = "cdc-ase"


@app.command()
def derive(
    context: typer.Context,
    cohort: CohortName,
    definition: Annotated[Definition, typer.Option(help="The definition of sepsis.")],
    name: Annotated[
        str | None, typer.Option(help="What to call the labels. [default: the definition]")
    ] = None,
    workspace: Workspace = None,
) -> None:
    """Label the stays of a cohort that came from a raw export."""
    from wardproof.pipeline.labelling import derive_labels

    name = definition.value if name is None else name
    with open_session(context, workspace) as session:
        labels = derive_labels(session, cohort, definition.value, name)
    kept = labels.excluded == ""
    print(f"Labels {name}: {labels.septic[kept].sum():,} septic stays of {kept.sum():,}")
    for reason, stays in Counter(labels.excluded[~kept].tolist()).most_common():
        print(f"Excluded, {reason}: {stays:,}")


@app.command()
def export(
    context: typer.Context,
    labels: Annotated[str, typer.Argument(help="The label set's name, such as source.")],
    file: Annotated[Path, typer.Argument(help="The CSV file to write.")],
    cohort: CohortName,
    sofa: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write hourly SOFA, with its parts.")
    ] = None,
    workspace: Workspace = None,
) -> None:
    """Write each stay's label, and any evidence for it, as CSV."""
    from wardproof.pipeline.labelling import export_labels

    with open_session(context, workspace) as session:
        print(f"Wrote {export_labels(session, cohort, labels, file, sofa):,} stays to {file}")
