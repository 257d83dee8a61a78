"""`wardproof env`: the sepsis environment, for agents outside the sandbox."""

from pathlib import Path
from typing import Annotated

import typer

from wardproof.cli.options import Workspace, command_group, open_session

app = command_group("Serve or export the sepsis environment, which speaks OpenEnv.")


@app.command()
def serve(
    context: typer.Context,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 is any free one.")
    ] = 8000,
    cohort: Annotated[
        str | None, typer.Option(metavar="NAME", help="The stays to play. [default: synthetic]")
    ] = None,
    practice: Annotated[
        bool, typer.Option("--practice", help="Send rewards, which give away the labels.")
    ] = False,
    public: Annotated[
        bool, typer.Option("--public", help="Declare the cohort public, for --practice. Logged.")
    ] = False,
    labels: Annotated[
        str | None, typer.Option(metavar="NAME", help="The cohort's label set, for --practice.")
    ] = None,
    workspace: Workspace = None,
) -> None:
    """Serve episodes on 127.0.0.1.

    A real cohort needs a token: $WARDPROOF_ENV_TOKEN, or else one that is made and printed.
    """
    from wardproof.tasks.agent.serve import serve_environment

    with open_session(context, workspace) as session:
        serve_environment(
            session, cohort, port=port, practice=practice, public=public, labels=labels
        )


@app.command()
def export(
    context: typer.Context, folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]
) -> None:
    """Write a bundle of synthetic stays on which vendors can practise without wardproof."""
    from wardproof.catalog.output_files import check_output_path
    from wardproof.tasks.agent.serve import export_bundle

    with open_session(context, None) as session:
        check_output_path(session, folder)
    print(f"Wrote {export_bundle(folder)} synthetic episodes to {folder}. Its README.md says more.")
