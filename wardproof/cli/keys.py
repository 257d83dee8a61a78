"""`wardproof keys`, for a workspace that has lost one."""

from typing import Annotated

import typer

from wardproof.cli.choices import KeyKind
from wardproof.cli.options import Workspace, command_group, open_session

app = command_group("Go on after a key has been lost.")


_CONSEQUENCES: dict[KeyKind, str] = {
    "signing": "Give the new signing.pub to those who verify your reports. Earlier reports "
    "still verify with the earlier public key.",
    "link": "Without the earlier key, cohorts that were imported before cannot be traced to "
    "their patients, and images that wait in the workspace's incoming/ must be deleted and sent "
    "again.",
    "notes": "Earlier notes and unsaved answers cannot be read, unless their key is put back.",
}


@app.command()
def replace(
    context: typer.Context,
    kind: Annotated[KeyKind, typer.Argument(help="The key that is lost.")],
    workspace: Workspace = None,
) -> None:
    """Give up a lost key, and use the one in $WARDPROOF_KEYS or a new one. It is logged."""
    from wardproof.catalog.keys import replace_key
    from wardproof.cli.display import plain

    with open_session(context, workspace) as session:
        fingerprint, is_new = replace_key(session, kind)
    which = f"a new {kind} key" if is_new else f"the {kind} key that was already"
    print(plain(f"This workspace now uses {which} in {session.keys}: {fingerprint}"))
    print(_CONSEQUENCES[kind])
