"""`wardproof labels`."""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wardproof.cli.options import CohortName, RoundName, Workspace, command_group, open_session

if TYPE_CHECKING:
    from wardproof.schemas.labels import Labels

app = command_group("Derive, freeze and export label sets.")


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
    _print_counts(name, labels)


@app.command()
def consensus(
    context: typer.Context,
    cohort: CohortName,
    name: Annotated[str, typer.Option(help="What to call the labels.")],
    round_name: RoundName = None,
    onset_within: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="H", help="With no round: leave onsets further apart unsettled."
        ),
    ] = None,
    workspace: Workspace = None,
) -> None:
    """Freeze what readers have settled as a label set, and close their round if it is done."""
    from wardproof.cli.display import plain, print_table
    from wardproof.pipeline.cohorts import find_cohort
    from wardproof.pipeline.consensus import freeze
    from wardproof.pipeline.rounds import find_round
    from wardproof.reports import readers

    with open_session(context, workspace) as session:
        found = freeze(session, cohort, name, round_name, onset_within=onset_within)
        standing = (
            find_round(session, find_cohort(session, cohort).name, round_name).standing()
            if round_name
            else None
        )
    _print_counts(name, found.labels)
    for term, text in readers.agreement(found.summary.agreement):
        print(f"{term}: {text}")
    names = {letter: f"{reader} ({letter})" for reader, letter in found.letters.items()}
    print()
    print_table(*readers.pairs(found.summary.agreement, names))
    for warning in readers.warnings(found.summary):
        print(plain(f"\n{warning}"))
    if standing and standing.closed:
        print(f"\nRound {round_name} is closed.")
    elif standing:
        print(
            f"\nRound {round_name} stays open, with answers awaited: {standing.awaited:,}. "
            "Freeze it again under another name, or end it with `wardproof round close`."
        )


def _print_counts(name: str, labels: "Labels") -> None:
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
