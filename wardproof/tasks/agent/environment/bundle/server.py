"""Serve this bundle's synthetic episodes over OpenEnv, in practice mode."""

import argparse
import os
import socket
from pathlib import Path

from starlette.applications import Starlette

from wardproof.tasks.agent.environment.recorded import Recorded
from wardproof.tasks.agent.environment.server.app import application, run
from wardproof.tasks.agent.environment.server.guard import LOOPBACK


def app() -> Starlette:
    """Build the application for this bundle's episodes.

    ALLOWED_HOSTS has any other names by which clients call this machine, between commas.
    """
    others = os.environ.get("ALLOWED_HOSTS", "").lower().replace(",", " ").split()
    episodes = Recorded.read(Path(__file__).parent)
    return application(episodes, synthetic=episodes.synthetic, hosts=[*LOOPBACK, *others])


def main() -> None:
    """Serve at the host and port on the command line, until interrupted."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1", help="where to listen")
    parser.add_argument("--port", type=int, default=8000, help="0 is any free one")
    arguments = parser.parse_args()
    try:
        listener = socket.create_server((arguments.host, arguments.port))
    except (OSError, OverflowError) as error:
        parser.error(f"{error}. Give another --port or --host.")
    with listener:
        run(app(), listener, "Synthetic stays, with rewards, are")


if __name__ == "__main__":
    main()
