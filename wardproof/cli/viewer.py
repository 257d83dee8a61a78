"""`wardproof viewer`, and `wardproof account` for those who may use it."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from wardproof.cli.choices import Role
from wardproof.cli.options import Workspace, command_group, open_session

app = command_group("")
account_app = command_group("Manage who can sign in to the viewer.")


AccountName = Annotated[str, typer.Argument(help="The name to sign in with.")]
_ROLE = typer.Option("--role", help="Repeat to be both reader and arbiter.")
DisplayName = Annotated[str | None, typer.Option(metavar="TEXT", help="What the pages call them.")]
Identity = Annotated[
    str | None,
    typer.Option(metavar="EMAIL", help="Who they are to single sign-on. They get no password."),
]


@app.command()
def viewer(
    context: typer.Context,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 is any free one.")
    ] = 8501,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="What users type, with TLS or a proxy."),
    ] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this PEM certificate.")
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificate's private key.")
    ] = None,
    idle_minutes: Annotated[
        float, typer.Option(min=0.05, max=720, metavar="N", help="Sign out after this long idle.")
    ] = 15,
    sso: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings for OpenID Connect sign-on.")
    ] = None,
    workspace: Workspace = None,
) -> None:
    """Serve the app in which clinicians read cases and analysts explore results."""
    from wardproof.viewer.server import serve
    from wardproof.viewer.tls import tls_context

    tls = tls_context(tls_cert, tls_key, url)
    with open_session(context, workspace) as session:
        serve(
            session, host=host, port=port, url=url, tls=tls, idle_minutes=idle_minutes, sso_path=sso
        )


@account_app.command()
def add(
    context: typer.Context,
    name: AccountName,
    role: Annotated[list[Role], _ROLE],
    display_name: DisplayName = None,
    sso: Identity = None,
    workspace: Workspace = None,
) -> None:
    """Add an account, and print its one-time password."""
    from wardproof.pipeline.accounts import add_account

    with open_session(context, workspace) as session:
        password = add_account(
            session, name, [member.value for member in role], display_name=display_name, sso=sso
        )
    print(_password_message(name, password) if password else f"Added {name}, for single sign-on.")


@account_app.command()
def change(
    context: typer.Context,
    name: AccountName,
    role: Annotated[list[Role] | None, _ROLE] = None,
    display_name: DisplayName = None,
    sso: Identity = None,
    disable: Annotated[
        bool | None, typer.Option("--disable/--enable", help="Its answers are kept either way.")
    ] = None,
    workspace: Workspace = None,
) -> None:
    """Change an account, and sign it out everywhere."""
    from wardproof.pipeline.accounts import change_account

    with open_session(context, workspace) as session:
        roles = [member.value for member in role] if role else None
        change_account(
            session, name, roles=roles, display_name=display_name, sso=sso, disabled=disable
        )
    print(f"Changed {name}.")


@account_app.command()
def reset(context: typer.Context, name: AccountName, workspace: Workspace = None) -> None:
    """Print a new one-time password, and lift any lock."""
    from wardproof.pipeline.accounts import reset_password

    with open_session(context, workspace) as session:
        print(_password_message(name, reset_password(session, name)))


@account_app.command("list")
def list_all(context: typer.Context, workspace: Workspace = None) -> None:
    """List the accounts."""
    from wardproof.cli.display import print_table
    from wardproof.pipeline.accounts import list_accounts

    with open_session(context, workspace) as session:
        all_credentials = list_accounts(session)
    rows = []
    for credentials in all_credentials:
        account = credentials.account
        if account.disabled:
            method = "disabled"
        elif account.sso:
            method = account.sso
        elif not credentials.password:
            method = "nothing: reset it"
        else:
            method = "one-time password" if credentials.one_time_until else "password"
        rows.append((account.name, account.display_name, ", ".join(account.roles), method))
    print_table(("Account", "Display name", "Roles", "Signs in with"), rows)


def _password_message(name: str, password: str) -> str:
    """Explain a one-time password on standard error, and return the line that gives it."""
    from wardproof.pipeline.accounts import ONE_TIME_DAYS

    print(
        f"Within {ONE_TIME_DAYS} days they sign in with this, and choose their own.",
        file=sys.stderr,
    )
    return f"One-time password for {name}: {password}"
