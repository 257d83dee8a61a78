"""`wardproof round` and `wardproof reads`."""

from pathlib import Path
from typing import Annotated

import typer

from wardproof import InputError
from wardproof.cli.choices import ConsensusRule
from wardproof.cli.options import CohortName, RoundName, Workspace, command_group, open_session

app = command_group("Set up rounds of reading.")
reads_app = command_group("Import and export readers' answers.")


@app.command()
def create(
    context: typer.Context,
    cohort: CohortName,
    name: Annotated[str, typer.Option(help="What to call the round.")],
    reader: Annotated[list[str], typer.Option(metavar="ACCOUNT", help="Repeat for each reader.")],
    arbiter: Annotated[
        list[str] | None, typer.Option(metavar="ACCOUNT", help="Who settles disagreements.")
    ] = None,
    rule: Annotated[
        ConsensusRule,
        typer.Option(help="Three readers and a majority of two, or two and an arbiter."),
    ] = "majority",
    onset_within: Annotated[
        int,
        typer.Option(
            min=0, max=10_000, metavar="H", help="Onsets further apart go to the arbiter."
        ),
    ] = 6,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Draw N cases at random. [default: 300]")
    ] = None,
    stays: Annotated[
        Path | None,
        typer.Option(
            "--stays", "--cases", metavar="FILE", help="Or read a table's stay_id or case_id."
        ),
    ] = None,
    every_stay: Annotated[bool, typer.Option("--all", help="Or read every case.")] = False,
    labels: Annotated[
        str | None, typer.Option(metavar="NAME", help="The rule's labels, for a sample's strata.")
    ] = None,
    flag: Annotated[
        str, typer.Option(metavar="MODEL", help="The vendor or baseline whose alerts split them.")
    ] = "sirs",
    seed: Annotated[int, typer.Option(min=0, max=2**32, metavar="N", help="For the draw.")] = 0,
    instruction: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What counts as sepsis, or as a nodule.")
    ] = None,
    each: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Readers of each scan. [default: 3]")
    ] = None,
    form: Annotated[
        Path | None, typer.Option(metavar="FILE", help="XML of what is asked about each nodule.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the sample and its intervals, and open nothing.")
    ] = False,
    workspace: Workspace = None,
) -> None:
    """Choose the cases, the readers and the rule, and open a round."""
    from wardproof.cli.display import print_table
    from wardproof.pipeline import rounds
    from wardproof.reports.rounds import ABOUT_WIDTHS, describe_round, strata_table, widths_table
    from wardproof.schemas.reads import DEFAULT_SAMPLE, RoundRequest

    if sum(map(bool, (sample, stays, every_stay))) > 1:
        raise InputError("Give only one of --sample, --stays and --all.")
    list_or_size = rounds.read_case_list(stays) if stays else sample or DEFAULT_SAMPLE
    request = RoundRequest(
        cohort=cohort,
        name=name,
        readers=reader,
        arbiters=arbiter or (),
        rule=rule,
        onset_within=onset_within,
        stays=None if every_stay else list_or_size,
        rule_labels=labels,
        flag=flag,
        seed=seed,
        instruction=instruction,
        each=each,
        form=rounds.read_form_file(form) if form else None,
    )
    with open_session(context, workspace) as session:
        proposal = rounds.propose(session, request)
        expected = proposal.expected_widths()
        if not dry_run:
            rounds.open_round(session, proposal)
    print(
        *describe_round(proposal.round, len(proposal.case_indices), proposal.cohort_size), sep="\n"
    )
    if proposal.round.sample:
        print()
        print_table(*strata_table(proposal.round.sample))
        print(f"\n{ABOUT_WIDTHS}\n")
        print_table(*widths_table(expected))
    print(
        "\nNothing was opened." if dry_run else f"\nRound {name} is open. Run `wardproof viewer`."
    )


@app.command()
def close(
    context: typer.Context,
    cohort: CohortName,
    name: Annotated[str, typer.Option(help="The round's name.")],
    workspace: Workspace = None,
) -> None:
    """End a round for good, with no label set. `labels consensus` can still freeze one."""
    from wardproof.catalog import rounds
    from wardproof.catalog.ehr_cohorts import find_cohort
    from wardproof.pipeline.rounds import find_round

    with open_session(context, workspace) as session:
        stored = find_round(session, find_cohort(session, cohort).name, name)
        rounds.close_round(session, stored)
    print(f"Round {name} is closed.")


@app.command("list")
def list_rounds(context: typer.Context, workspace: Workspace = None) -> None:
    """List the rounds, and how far each has come."""
    from wardproof.cli.display import print_table
    from wardproof.pipeline.rounds import all_rounds
    from wardproof.reports.rounds import progress_table

    with open_session(context, workspace) as session:
        print_table(*progress_table(stored.progress() for stored in all_rounds(session)))


@reads_app.command("import")
def import_reads(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(help="A table of stay_id, reader, septic, onset_hour; or LIDC XML.")
    ],
    cohort: CohortName,
    round_name: RoundName = None,
    workspace: Workspace = None,
) -> None:
    """Store reads from a spreadsheet, or from LIDC XML. A changed answer revises the last."""
    from wardproof.cli.display import print_table
    from wardproof.pipeline import reads
    from wardproof.reports.formatting import count_of

    with open_session(context, workspace) as session:
        imported = reads.import_reads(session, cohort, file, round_name)
    destination = f"round {round_name}" if round_name else "no round"
    print(
        f"{count_of(imported.reads, 'read')} of {count_of(imported.cases, imported.case_noun)} by "
        f"{count_of(len(imported.readers), 'reader')}: {imported.stored:,} new or revised, in "
        f"{destination}"
    )
    rows = [(reader, f"{count:,}") for reader, count in sorted(imported.readers.items())]
    print_table(("Reader", "Reads"), rows)
    if imported.unanswered:
        print(
            f"Passed over {count_of(imported.unanswered, 'row')} with septic empty. If the reader "
            "could not tell, write `cannot tell`."
        )
    for fault in imported.faults:
        print(f"Left out: {fault}")
    raise typer.Exit(1 if imported.faults else 0)


@reads_app.command("export")
def export_reads(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="The .csv or .xlsx file to write.")],
    cohort: CohortName,
    round_name: RoundName = None,
    reader: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this reader's rows, to give to them.")
    ] = None,
    versions: Annotated[
        bool, typer.Option("--versions", help="Also write the answers that were revised.")
    ] = False,
    workspace: Workspace = None,
) -> None:
    """Write the answers, with no notes, and an empty row for each that is awaited."""
    from wardproof.pipeline import reads

    with open_session(context, workspace) as session:
        rows = reads.export_reads(
            session, cohort, file, round_name, versions=versions, reader=reader
        )
    print(f"Wrote {rows:,} rows to {file}")
