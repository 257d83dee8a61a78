"""`wardproof keys`."""

from enum import StrEnum
from typing import Annotated

import typer

from wardproof.cli.options import Workspace, command_group, open_session

app = command_group("Go on after a key has been lost.")


class Kind(StrEnum):
    SIGNING = "signing"
    LINK = "link"
    NOTES = "notes"


_CONSEQUENCES = {
    Kind.SIGNING: "Give the new signing.pub to those who verify your reports. Earlier reports "
    "still verify with the earlier public key.",
    Kind.LINK: "Without the earlier key, cohorts that were imported before cannot be traced to "
    "their patients, and images that wait in the workspace's incoming/ must be deleted and sent "
    "again.",
    Kind.NOTES: "Earlier notes and unsaved answers cannot be read, unless their key is put back.",
}


@app.command()
def replace(
    context: typer.Context,
    kind: Annotated[Kind, typer.Argument(help="The key that is lost.")],
    workspace: Workspace = None,
) -> None:
    """Give up a lost key, and use the one in $WARDPROOF_KEYS or a new one. It is logged."""
    from wardproof.catalog.keys import replace_key
    from wardproof.cli.display import plain

    with open_session(context, workspace) as session:
        fingerprint, new = replace_key(session, kind.value)
    which = f"a new {kind} key" if new else f"the {kind} key that was already"
    print(plain(f"This workspace now uses {which} in {session.keys}: {fingerprint}"))
    print(_CONSEQUENCES[kind])
