"""`backup` and `restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wardproof.cli.options import Workspace, command_group, open_session

if TYPE_CHECKING:
    from wardproof.pipeline.backup import BackupResult

app = command_group("")
_NEED_KEYS = "readers' notes, radiology reports and links to patients cannot be read"


@app.command()
def backup(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="The new file to write.")],
    keys: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the keys, to this other file.")
    ] = None,
    workspace: Workspace = None,
) -> None:
    """Copy the workspace to one checksummed file. Others may go on working."""
    from wardproof.pipeline.backup import back_up

    with open_session(context, workspace) as session:
        outcome = back_up(session, file, keys)
    megabytes = file.stat().st_size / 1e6
    lines = [f"Wrote {file} ({megabytes:,.1f} MB). It holds patient data, and is not encrypted."]
    if keys:
        lines.append(f"Wrote {keys}. Store it apart: it can sign reports and identify patients.")
    else:
        lines.append(
            f"The keys in {session.keys} are NOT in it. Without them, {_NEED_KEYS}. Back them "
            "up with --keys FILE."
        )
    _finish(outcome, session.keys, lines)


@app.command()
def restore(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A workspace's backup.")],
    keys: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also restore the keys, from their backup.")
    ] = None,
    mend: Annotated[
        bool, typer.Option("--mend", help="Keep the workspace, and replace damaged artefacts.")
    ] = False,
    workspace: Workspace = None,
) -> None:
    """Check a backup, and make a new workspace of it."""
    from wardproof.pipeline.backup import restore

    with open_session(context, workspace) as session:
        outcome = restore(session, file, keys, mend=mend)
    lines = [] if mend else [f"Restored {session.root}. Vendors' images are not in a backup."]
    if keys:
        lines.append(f"The keys are in {session.keys}.")
    elif not mend:
        lines.append(
            f"No keys were restored. Unless {session.keys} has them, {_NEED_KEYS}, and no report "
            "can be signed. To add them, repeat this with --mend --keys FILE."
        )
    _finish(outcome, session.keys, lines)


def _finish(outcome: "BackupResult", keys: Path, lines: list[str]) -> None:
    """Print the checks and then these lines, and exit with 1 if any check failed."""
    from wardproof.cli.display import plain, print_findings

    passed = print_findings(outcome.findings)
    for line in lines:
        print(plain(line))
    if outcome.locked:
        print(plain(f"Warning: the keys in {keys} do not open {'; '.join(outcome.locked)}."))
    raise typer.Exit(0 if passed else 1)
