"""`wardproof cluster`: the machines over which `validate --scheduler` spreads its shards."""

from typing import Annotated

import typer

from wardproof.cli.options import Workspace, command_group, open_session

app = command_group("Set up the machines for `validate --scheduler`.")
Address = Annotated[str, typer.Argument(help="The scheduler's address: tls://HOST:PORT.")]


@app.command()
def init(context: typer.Context) -> None:
    """Make the cluster's certificates, in the folder `cluster` of $WARDPROOF_KEYS."""
    from wardproof.pipeline import cluster

    with open_session(context, None) as session:
        folder = cluster.create_certificates(session)
    print(f"Wrote the certificates to {folder}. Each machine needs, in its own such folder:")
    print("  the scheduler      ca.pem and scheduler.pem")
    print("  each worker        ca.pem and worker.pem")
    print("  where you validate ca.pem and client.pem")


@app.command()
def scheduler(context: typer.Context, address: Address) -> None:
    """Serve the scheduler at an address of this machine. Port 0 is any free one."""
    from wardproof.pipeline import cluster

    with open_session(context, None) as session:
        cluster.serve_scheduler(
            session,
            address,
            lambda listening: print(f"The scheduler is at {listening}", flush=True),
        )


@app.command()
def worker(
    context: typer.Context,
    address: Address,
    port: Annotated[
        int,
        typer.Option(
            min=0, max=65535, metavar="N", help="Where the scheduler reaches it. 0 is any free one."
        ),
    ] = 0,
    workspace: Workspace = None,
) -> None:
    """Run the shards that the scheduler passes on, in this machine's Docker engine."""
    from wardproof.pipeline import cluster

    with open_session(context, workspace) as session:
        cluster.serve_worker(
            session,
            address,
            port,
            lambda listening: print(f"The worker is at {listening}", flush=True),
        )
