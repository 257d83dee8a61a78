"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from wardproof.catalog.session import Session

Workspace = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="Where cohorts and runs are kept. [default: $WARDPROOF_WORKSPACE, or ./workspace]",
    ),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the report to.")]
PlanFile = Annotated[
    Path | None, typer.Option("--plan", metavar="FILE", help="A plan.yaml that says how to score.")
]
CohortName = Annotated[
    str, typer.Option(metavar="NAME", help="A cohort's name, or a folder or archive to import.")
]
PrivateOut = Annotated[
    Path, typer.Option(metavar="FILE", help="A new file, outside the workspace.")
]
RoundName = Annotated[
    str | None,
    typer.Option("--round", metavar="NAME", help="[default: the reads that belong to no round]"),
]


def command_group(help: str) -> typer.Typer:
    """Return an empty group of commands, with the settings that all of them share."""
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,  # they can show local variables, and so patient data
    )


@contextmanager
def open_session(context: typer.Context, workspace: Path | None) -> Iterator["Session"]:
    """Open the workspace, showing progress. --workspace may stand before or after the command."""
    from wardproof.catalog.session import Session
    from wardproof.cli.display import TerminalProgress

    with TerminalProgress() as progress:
        yield Session(workspace or context.obj, progress)
